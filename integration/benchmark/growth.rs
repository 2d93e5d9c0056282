//! The worker beside itself: what an event costs when there is much to know, and when there is little.

use std::cell::Cell;

use super::processes::{applied, load, lone_worker, megabytes, metered};
use super::table::Target::{AtMost, RatioAtMost};
use super::{Bench, Figures, Line};
use crate::support::{Server, free_port};

pub fn catalog(bench: &Bench) -> Vec<Line> {
    let (few, many, changes) = (bench.size(100, 10), bench.size(10_000, 100), bench.size(500, 5));
    let timed = |types: usize, per_broker: usize| {
        let sink = format!("127.0.0.1:{}", free_port());
        let worker = lone_worker(&format!("results: {{sink: 'http://{sink}'}}"));
        let run = load(&format!(
            "time-trigger -to {} -ops {} -listen {sink} -objects {types} -per-broker {per_broker} -count {changes}",
            worker.url, worker.ops
        ));
        // Beside the types, each Broker and its Trigger.
        assert_eq!(worker.metric("catalog_entities ") as usize, types + 2 * types / per_broker);
        run
    };
    let [small, spread, crowded] = bench.interleave([&|| timed(few, few), &|| timed(many, few), &|| timed(many, many)]);
    let line = |layout: &str, runs| {
        let what = format!("Trigger to catalog event with {many} EventTypes, {layout}, p50, ms");
        Line::pair(&what, "p50", runs, (&format!("with {few}"), &small)).target(RatioAtMost(1.5))
    };
    vec![line(&format!("{few} to a Broker"), &spread), line("all on one Broker", &crowded)]
}

/// A worker that mirrors this many namespaces and pods.
struct Filled {
    worker: Server,
    objects: usize,
    json_bytes: f64,
    sent: Cell<usize>,
}

impl Filled {
    fn with(objects: usize) -> Self {
        let worker = lone_worker("query: {kinds: [pods/v1]}");
        let json_bytes = load(&format!("fill-mirror -to {} -objects {objects}", worker.url)).get("bytes");
        worker.settles();
        // With the namespace that it started with.
        assert_eq!(worker.metric("mirror_objects{") as usize, objects + 1);
        Self { worker, objects, json_bytes, sent: Cell::new(0) }
    }

    fn churn(&self, events: usize) -> Figures {
        let Self { worker, objects, json_bytes, sent } = self;
        let (from, before) = (sent.replace(sent.get() + events), applied(worker));
        let run = metered(&worker.process, "worker", events, || {
            load(&format!("churn-mirror -to {} -objects {objects} -from {from} -count {events}", worker.url))
        });
        assert_eq!(applied(worker) - before, events);
        let (resident, objects) = (megabytes(&worker.process, "VmRSS"), *objects as f64);
        let overhead = (resident * 1e6 - json_bytes) / objects;
        run.with("resident", resident).with("json", json_bytes / objects).with("overhead", overhead)
    }
}

pub fn mirror(bench: &Bench) -> Vec<Line> {
    let (few, many, events) = (bench.size(10_000, 100), bench.size(1_000_000, 1000), bench.size(100_000, 200));
    let (large, small) = (Filled::with(many), Filled::with(few));
    let [large, small] = bench.interleave([&|| large.churn(events), &|| small.churn(events)]);
    let beside = (&*format!("with {few}"), &small);
    vec![
        Line::pair(&format!("CPU for an event with {many} objects, µs"), "worker", &large, beside)
            .target(RatioAtMost(1.5)),
        Line::pair("Resident, MB", "resident", &large, beside),
        Line::alone("An object's compact JSON, bytes", large.of("json")),
        Line::alone("Resident for an object beyond its JSON, bytes", large.of("overhead")).target(AtMost(600.0)),
    ]
}
