//! Events a second: spread over the clusters of one replica, and the same events in the one cluster of a worker.

use std::time::Instant;

use super::Sizes;
use super::hub::{APPLIED, Metrics, cpu_of, settled_hub, settled_worker, wait};
use super::members::Members;
use crate::benchmark::processes::micros_each;
use crate::benchmark::table::Target::RatioAtLeast;
use crate::benchmark::{Bench, Figures, Line};
use crate::support::{Server, tell};

pub fn events(bench: &Bench) -> Vec<Line> {
    let Sizes { clusters, objects, events, .. } = Sizes::of(bench);
    let objects = objects.div_ceil(10);
    let hub = || {
        tell(&format!("fleet-events: a hub with {clusters} clusters"));
        let members = Members::listed(&bench.kafka, clusters, objects);
        timed(&settled_hub(&members), &members, events)
    };
    let worker = || {
        tell("fleet-events: a worker with one cluster");
        let members = Members::merged(&bench.kafka, clusters, objects);
        timed(&settled_worker(&members), &members, events)
    };
    let [ours, theirs] = bench.interleave([&hub, &worker]);
    let line = |what: &str, figure| Line::pair(what, figure, &ours, ("one cluster's worker", &theirs));
    vec![
        line(&format!("Events a second, over {clusters} clusters"), "rate").target(RatioAtLeast(0.7)),
        line("CPU for an event, µs", "cpu"),
    ]
}

/// From when the events can be read, until each has changed the mirror and their results are delivered.
fn timed(servers: &[Server], members: &Members<'_>, events: usize) -> Figures {
    let before = Metrics::of(servers).sum(APPLIED);
    tell(&format!("sending {events} events"));
    members.load(&format!("churn-fleet -clusters {} -count {events}", members.clusters));
    let start = Instant::now();
    let cpu_before = cpu_of(servers);
    wait(servers, |metrics| {
        let applied = metrics.sum(APPLIED) - before;
        (applied == events && metrics.sum("results_pending") == 0, format!("{applied} of {events} events applied"))
    });
    let rate = events as f64 / start.elapsed().as_secs_f64();
    Figures::default().with("rate", rate).with("cpu", micros_each(cpu_of(servers) - cpu_before, events))
}
