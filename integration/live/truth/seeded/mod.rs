//! Random claims and random histories, with the API server's dry runs as the oracle.
//!
//! `CHANDLER_TEST_MODES=repair` leaves modes, `ignore` and patches out of the config, for a binary that does not know
//! them.

mod edits;
mod fields;
mod moves;
mod oracle;
mod patches;
mod round;
mod shapes;
mod target;

use std::time::{Duration, Instant};

use super::api::shared_cluster;
use crate::support::{documents, tell};
use round::Round;

const FIXED_SEEDS: [u64; 3] = [1, 2, 3];

fn is_repair_only() -> bool {
    std::env::var("CHANDLER_TEST_MODES").is_ok_and(|modes| modes == "repair")
}

fn number_from_environment(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Plays a round for each seed on one control plane, and fails with every wrong target of them all.
fn play(seeds: &[u64]) {
    let cluster = shared_cluster();
    cluster.install(&documents(include_str!("widget.yaml"))[0]);
    let reports: Vec<String> = seeds.iter().flat_map(|seed| Round::new(*seed).play()).collect();
    assert!(reports.is_empty(), "{}\n{} targets went wrong", reports.join("\n"), reports.len());
}

#[test]
fn every_history_ends_with_the_target_right_or_immutable_and_then_with_no_further_write() {
    if let Some(seed) = number_from_environment("CHANDLER_TEST_SEED") {
        return play(&[seed]);
    }
    let Some(seconds) = number_from_environment("CHANDLER_TEST_SECONDS") else { return play(&FIXED_SEEDS) };
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < deadline {
        // Rounds leave their objects behind, so a control plane serves only a few.
        let seeds = FIXED_SEEDS.map(|_| fastrand::u64(..1_000_000_000));
        tell(&format!("playing the seeds {seeds:?}"));
        play(&seeds);
    }
}
