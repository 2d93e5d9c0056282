//! The names of a namespace's pods, from the mirror and from the API server.

use super::processes::{lists_and_settles, metered};
use super::table::Target::RatioAtMost;
use super::{Bench, Line};

pub fn graphql(bench: &Bench) -> Vec<Line> {
    let (lab, pods, requests) = (&*bench.lab, bench.size(200, 10), bench.size(1000, 5));
    lab.populate(1);
    lab.load(&format!("create-pods -count {pods}"));
    let worker = lab.worker("cluster: {access: read}\nquery: {kinds: [pods/v1]}");
    lists_and_settles(&worker);
    let timed = |server, command: &str| {
        metered(server, "server", requests, || lab.load(&format!("{command} -objects {pods} -count {requests}")))
    };
    let [ours, json, protobuf] = bench.interleave([
        &|| timed(&worker.process, &format!("time-graphql -to {}", worker.url)),
        &|| timed(lab.cluster.api_server(), "time-list"),
        &|| timed(lab.cluster.api_server(), "time-list -protobuf"),
    ]);
    let (what, json) = (format!("Names of {pods} pods, p50, ms"), ("a metadata-only list", &json));
    vec![
        Line::pair(&what, "p50", &ours, json).target(RatioAtMost(0.2)),
        Line::pair(&what, "p50", &ours, ("the same as protobuf, at any version", &protobuf)),
        Line::pair(&format!("Names of {pods} pods, p99, ms"), "p99", &ours, json),
        Line::pair("CPU for a request, µs", "server", &ours, json),
    ]
}
