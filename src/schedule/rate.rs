//! A rate limit that allows a short burst, and that the API server can pause.

use std::time::{Duration, Instant};

const BURST: Duration = Duration::from_millis(100);

pub struct Rate {
    /// When the next permit is due.
    next: Instant,
}

impl Rate {
    pub fn new(now: Instant) -> Self {
        Self { next: now }
    }

    pub fn ready_at(&self) -> Instant {
        self.next
    }

    pub fn spend(&mut self, now: Instant, per_second: f64) {
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        self.next = self.next.max(earliest) + Duration::from_secs_f64(1.0 / per_second);
    }

    pub fn pause_until(&mut self, until: Instant) {
        self.next = self.next.max(until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_hour_buys_only_a_short_burst() {
        let start = Instant::now() + Duration::from_hours(1);
        let mut rate = Rate::new(Instant::now());
        let mut granted = 0;
        for now in (0..=1000).map(|ms| start + Duration::from_millis(ms)) {
            while rate.ready_at() <= now {
                rate.spend(now, 200.0);
                granted += 1;
            }
        }
        assert_eq!(granted, 221);
    }
}
