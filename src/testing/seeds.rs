//! Runs a randomized test over many seeds. `docs/testing.md` says how to run longer, and how to repeat a failure.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// The seeds below `quick`, or `CHANDLER_TEST_SEED` alone, or new ones for `CHANDLER_TEST_SECONDS`.
/// Returns whether it ran the usual ones, which are enough to reach every case that a test counts on.
pub fn each(quick: u64, mut test: impl FnMut(&mut Rng)) -> bool {
    let (seed, seconds) = (number("CHANDLER_TEST_SEED"), number("CHANDLER_TEST_SECONDS"));
    let first = seed.unwrap_or_else(|| seconds.map_or(0, |_| fastrand::u32(..).into()));
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let count = if seed.is_some() { 1 } else { quick };
    let seeds = (first..).take_while(|seed| end.map_or(seed - first < count, |end| Instant::now() < end));
    let ran = seeds.map(|seed| {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "seed {seed} failed; CHANDLER_TEST_SEED={seed} repeats it");
    });
    println!("passed {} seeds from {first}", ran.count());
    seed.is_none() && seconds.is_none()
}

pub fn pick<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}
