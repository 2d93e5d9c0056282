//! Keeps a line that anybody who can connect could cause from flooding the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct RateLimitedLog {
    last_logged: Mutex<Option<Instant>>,
}

impl RateLimitedLog {
    /// Whether the line may be logged now. If so, it counts as logged.
    pub fn is_due(&self) -> bool {
        let mut last_logged = self.last_logged.lock();
        let is_due = last_logged.is_none_or(|last| last.elapsed() >= INTERVAL);
        if is_due {
            *last_logged = Some(Instant::now());
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_due_at_first_and_then_after_each_interval() {
        let log = RateLimitedLog::default();
        assert!(log.is_due());
        assert!(!log.is_due());
        *log.last_logged.lock() = Some(Instant::now() - INTERVAL);
        assert!(log.is_due());
        assert!(!log.is_due());
    }
}
