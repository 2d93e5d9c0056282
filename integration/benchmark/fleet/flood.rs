//! One cluster's delay from event to result, while another on the same replica floods its topic.

use super::Sizes;
use super::hub::{APPLIED, Metrics, settled_hub};
use super::members::Members;
use crate::benchmark::table::Target::AtMost;
use crate::benchmark::{Bench, Line};
use crate::support::tell;

/// The others are idle, so more of them would only take longer to load.
const MAX_CLUSTERS: usize = 100;

pub fn flood(bench: &Bench) -> Vec<Line> {
    let Sizes { clusters, objects, flood, seconds, .. } = Sizes::of(bench);
    let seconds = seconds as f64;
    let run = || {
        tell(&format!("fleet-flood: up to {flood} events in {seconds} s"));
        let members = Members::listed(&bench.kafka, clusters.min(MAX_CLUSTERS), objects);
        let hub = settled_hub(&members);
        let calm = members.load(&format!("flood-fleet -seconds {}", seconds / 4.0));
        let before = Metrics::of(&hub).sum(APPLIED);
        let run = members.load(&format!("flood-fleet -seconds {seconds} -count {flood} -from {}", calm.get("samples")));
        let applied = (Metrics::of(&hub).sum(APPLIED) - before) as f64 - run.get("samples");
        assert!(applied > 0.0, "none of the flood was applied");
        let backlog = run.get("sent") - applied;
        run.with("calm p50", calm.get("p50")).with("calm max", calm.get("max")).with("backlog", backlog)
    };
    let [runs] = bench.interleave([&run]);
    let line = |what, figure: &str| {
        Line::alone(what, runs.of(figure)).beside("without the flood", runs.of(&format!("calm {figure}")))
    };
    vec![
        line("From another cluster's event to its result, longest, ms", "max").target(AtMost(1000.0)),
        line("The same, p50, ms", "p50"),
        Line::alone("Events in the flood", runs.of("sent")),
        Line::alone("Of those, still unread at its end", runs.of("backlog")),
    ]
}
