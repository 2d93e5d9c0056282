//! When work is done: order, slices, rate, backoff and the deletion brake. Time is always passed in.

mod brake;
mod queue;
mod rate;
mod timers;
mod turns;
mod work;
mod worklist;

use std::time::Duration;

pub use brake::{Batch, Brake, DeletionOrder, Evidence, Passage, Waiting};
pub use queue::{Lane, Load, Queue};
pub use rate::Rate;
pub use timers::Timers;
pub use turns::Turns;
pub use work::{SLICE, WORK_PER_ITEM, Work};
pub use worklist::{Extent, Place, Worklist};

/// Half a second after the first failure, doubling up to `cap`.
pub fn backoff(failures: u32, cap: Duration) -> Duration {
    (Duration::from_millis(250) * 2_u32.pow(failures.clamp(1, 16))).min(cap)
}

/// How much room the table of a queue keeps once that is empty. A backfill leaves one that is a hundred times as large.
pub const IDLE_CAPACITY: usize = 64;
