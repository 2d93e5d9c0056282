//! Runs a randomized test over many seeds. `docs/testing.md` says how to run longer, and how to repeat a failure.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// Runs the seeds below `quick`, or `CHANDLER_TEST_SEED` alone, or new ones for `CHANDLER_TEST_SECONDS`.
/// Returns whether it ran the usual ones, which are enough to reach every case that a test counts on.
pub fn each(quick: u64, mut test: impl FnMut(&mut Rng)) -> bool {
    let seed = number("CHANDLER_TEST_SEED");
    let seconds = number("CHANDLER_TEST_SECONDS");
    let first = match (seed, seconds) {
        (Some(seed), _) => seed,
        (None, Some(_)) => fastrand::u32(..).into(),
        (None, None) => 0,
    };
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let count = if seed.is_some() { 1 } else { quick };
    let mut passed = 0;
    while end.map_or(passed < count, |end| Instant::now() < end) {
        let seed = first + passed;
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "seed {seed} failed; CHANDLER_TEST_SEED={seed} repeats it");
        passed += 1;
    }
    println!("passed {passed} seeds from {first}");
    seed.is_none() && seconds.is_none()
}

pub fn pick<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}
