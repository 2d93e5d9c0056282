//! The benchmark, which `integration/bench` runs and `docs/performance.md` explains.
//!
//! This code is not optimised, so it leaves heavy load and fine timing to the programs in `integration/peers`. It
//! starts things, checks their work, and times only whole runs and waits whose target is 100 ms or more.

mod events;
mod fleet;
mod growth;
mod lab;
mod neighbour;
mod processes;
mod provisioning;
mod query;
mod table;
mod team_rule;
mod ten_rules;

use std::cell::LazyCell;
use std::io::Write;

use crate::support::{Kafka, tell};
use lab::Lab;
use table::{Figures, Line, Runs};

struct Bench {
    runs: usize,
    is_tiny: bool,
    /// Started by the first row that needs it.
    lab: LazyCell<Lab>,
    /// For the rows of a fleet.
    kafka: LazyCell<Kafka>,
}

type Row = fn(&Bench) -> Vec<Line>;

/// Those that need no shared cluster come first, so that it does not run beside them. The others only ever add namespaces.
const ROWS: [(&str, Row); 17] = [
    ("http", events::http),
    ("kafka", events::kafka),
    ("catalog", growth::catalog),
    ("mirror", growth::mirror),
    ("start", ten_rules::start),
    ("fleet-idle", fleet::idle),
    ("fleet-events", fleet::events),
    ("fleet-flood", fleet::flood),
    ("fleet-replicas", fleet::replicas),
    ("neighbour", neighbour::noisy),
    ("graphql", query::graphql),
    ("rule", team_rule::backfill_and_change),
    ("rates", team_rule::rates),
    ("backfill", provisioning::backfill),
    ("latency", provisioning::latency),
    ("memory", provisioning::memory),
    ("restart", ten_rules::restart),
];

impl Bench {
    fn size(&self, full: usize, tiny: usize) -> usize {
        if self.is_tiny { tiny } else { full }
    }

    /// Runs each side once in every round. They take turns at going first.
    fn interleave<const N: usize>(&self, sides: [&dyn Fn() -> Figures; N]) -> [Runs; N] {
        let mut runs = [(); N].map(|()| Runs::default());
        for side in (0..self.runs).flat_map(|round| (round..round + N).map(|turn| turn % N)) {
            runs[side].push(sides[side]());
        }
        runs
    }
}

fn setting(name: &str) -> String {
    std::env::var(format!("CHANDLER_BENCH_{name}")).expect("run the benchmark with integration/bench")
}

#[test]
#[ignore = "integration/bench runs it"]
fn run() {
    let wanted = setting("ROWS");
    let wanted: Vec<&str> = wanted.split_whitespace().collect();
    let bench = Bench {
        runs: setting("RUNS").parse().unwrap(),
        is_tiny: setting("SIZE") == "tiny",
        lab: LazyCell::new(Lab::start),
        kafka: LazyCell::new(Kafka::start),
    };
    let mut table = std::fs::File::create(setting("TABLE")).unwrap();
    writeln!(table, "{}", table::HEAD).unwrap();
    for (name, row) in ROWS.into_iter().filter(|(name, _)| wanted.contains(name)) {
        let start = std::time::Instant::now();
        for line in row(&bench) {
            writeln!(table, "| {name} | {} |", line.cells(!bench.is_tiny).join(" | ")).unwrap();
        }
        tell(&format!("{name} took {:.0?}", start.elapsed()));
    }
}
