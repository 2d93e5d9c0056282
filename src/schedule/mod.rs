//! When an effect runs: order, rate, backoff and the deletion brake. Time is always passed in.

mod brake;
mod queue;
mod rate;
mod timers;

use std::time::Duration;

pub use brake::{Batch, Brake};
pub use queue::{Lane, Queue};
pub use rate::Rate;
pub use timers::Timers;

/// Half a second after the first failure, doubling up to `cap`.
pub fn backoff(failures: u32, cap: Duration) -> Duration {
    (Duration::from_millis(250) * 2_u32.pow(failures.clamp(1, 16))).min(cap)
}
