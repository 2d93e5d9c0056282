//! Spaces out the large objects that one user's subscriptions get. A change would otherwise have a hundred of them
//! each parse and write a megabyte at the same moment, which leaves no thread for probes and events.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MAX_UNPACED_BYTES: usize = 64 << 10;
const BYTES_PER_SECOND: f64 = (64 << 20) as f64;

#[derive(Default)]
pub struct ReadingPace {
    /// When the turns that have been given out are over.
    free_at: Mutex<Option<Instant>>,
}

impl ReadingPace {
    /// When an object of this size may be sent. None if it need not wait.
    pub fn take_turn(&self, bytes: usize, now: Instant) -> Option<Instant> {
        if bytes <= MAX_UNPACED_BYTES {
            return None;
        }
        let mut free_at = self.free_at.lock();
        let turn = free_at.filter(|at| *at > now);
        *free_at = Some(turn.unwrap_or(now) + Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_objects_take_turns_and_small_ones_never_wait() {
        let pace = ReadingPace::default();
        let now = Instant::now();
        let waits = [16 << 20, 16 << 20, 1000, 16 << 20].map(|bytes| pace.take_turn(bytes, now).map(|at| at - now));
        assert_eq!(waits, [None, Some(Duration::from_millis(250)), None, Some(Duration::from_millis(500))]);
        assert_eq!(pace.take_turn(16 << 20, now + Duration::from_secs(1)), None);
    }
}
