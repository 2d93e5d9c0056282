//! Writes of the same claim, each soon after the last. Too many are a fight with another writer, and are slowed down.

use std::time::{Duration, Instant};

use compact_str::CompactString;

use super::MAX_BACKOFF;
use crate::schedule::backoff;

/// This many writes of one claim in a row make a fight.
const FIGHT_WRITES: u32 = 5;
/// A streak is over when a write has been allowed for this long, and none was needed.
const QUIET_PERIOD: Duration = Duration::from_secs(30);

pub struct Streak {
    pub claim_hash: CompactString,
    pub count: u32,
    pub last_write: Instant,
}

impl Streak {
    pub fn is_fight(&self) -> bool {
        self.count >= FIGHT_WRITES
    }

    /// The earliest time for another write of the same claim.
    pub fn next_write_at(&self) -> Instant {
        if self.is_fight() {
            self.last_write + backoff(self.count - FIGHT_WRITES + 3, MAX_BACKOFF)
        } else {
            self.last_write
        }
    }

    pub fn ends_at(&self) -> Instant {
        self.next_write_at() + QUIET_PERIOD
    }
}
