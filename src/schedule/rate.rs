//! A rate limit that allows a short burst, and that the API server can pause and slow down.

use std::time::{Duration, Instant};

const BURST: Duration = Duration::from_millis(100);
const SECOND: Duration = Duration::from_secs(1);
/// A slowdown leaves at least this many permits a second, so that events are still served.
const MIN_SLOWED: f64 = 20.0;
/// A slowed rate doubles in this time.
const DOUBLING_TIME: Duration = Duration::from_secs(5);

pub struct Rate {
    /// When the next permit is due.
    next: Instant,
    spent: Spent,
    slowdown: Option<Slowdown>,
}

/// The permits of the latest second in which there were any, and of the second before it.
struct Spent {
    since: Instant,
    count: u32,
    before: u32,
}

struct Slowdown {
    /// The end of the pause with which it began.
    since: Instant,
    per_second: f64,
}

impl Spent {
    fn move_to(&mut self, now: Instant) {
        let age = now.saturating_duration_since(self.since);
        if age >= SECOND {
            *self = Self { since: now, count: 0, before: if age < 2 * SECOND { self.count } else { 0 } };
        }
    }
}

impl Rate {
    pub fn new(now: Instant) -> Self {
        Self { next: now, spent: Spent { since: now, count: 0, before: 0 }, slowdown: None }
    }

    pub fn ready_at(&self) -> Instant {
        self.next
    }

    /// The permits a second: those that are configured, or fewer after a slowdown.
    pub fn limit(&self, now: Instant, configured: f64) -> f64 {
        let Some(Slowdown { since, per_second }) = self.slowdown else { return configured };
        let doublings = now.saturating_duration_since(since).div_duration_f64(DOUBLING_TIME);
        configured.min(per_second * doublings.exp2())
    }

    pub fn spend(&mut self, now: Instant, configured: f64) {
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        self.next = self.next.max(earliest) + Duration::from_secs_f64(1.0 / self.limit(now, configured));
        self.spent.move_to(now);
        self.spent.count += 1;
    }

    pub fn pause_until(&mut self, until: Instant) {
        self.next = self.next.max(until);
    }

    /// After the pause, goes on at half the rate that was reached. All requests in flight may be refused at once, so
    /// a further call during the pause can only lengthen it.
    pub fn slow_down(&mut self, now: Instant, pause: Duration) {
        if let Some(slowdown) = self.slowdown.as_mut().filter(|slowdown| now < slowdown.since) {
            slowdown.since = slowdown.since.max(now + pause);
            return;
        }
        self.spent.move_to(now);
        let reached = f64::from(self.spent.count.max(self.spent.before));
        self.slowdown = Some(Slowdown { since: now + pause, per_second: (reached / 2.0).max(MIN_SLOWED) });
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

    #[test]
    fn a_slowdown_halves_the_rate_that_was_reached_once_and_then_wears_off() {
        let start = Instant::now();
        let mut rate = Rate::new(start);
        for ms in (0..1468).step_by(4) {
            rate.spend(start + Duration::from_millis(ms), 1000.0);
        }
        for ms in 1469..=1500 {
            rate.slow_down(start + Duration::from_millis(ms), SECOND);
        }
        let limit_after = |seconds| rate.limit(start + Duration::from_millis(2500) + seconds * SECOND, 1000.0);
        assert_eq!([0, 5, 10, 15, 100_000].map(limit_after), [125.0, 250.0, 500.0, 1000.0, 1000.0]);

        let much_later = start + Duration::from_hours(1);
        rate.slow_down(much_later, SECOND);
        assert_eq!((rate.limit(much_later, 1000.0), rate.limit(much_later, 5.0)), (MIN_SLOWED, 5.0));
    }
}
