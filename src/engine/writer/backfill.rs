//! Follows a backfill: a stretch in which many targets wait for their write, as after a start or a change of a rule.

use std::time::{Duration, Instant};

use crate::protocol::{BackfillProgress, Report};

/// A backfill begins when this many targets are due, and ends when none is.
const MIN_DUE: usize = 100;
/// One that is over sooner is not worth telling of, and its speed is not known yet.
const SHOWN_AFTER: Duration = Duration::from_secs(2);
const REPORT_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Backfill(Option<Running>);

struct Running {
    began_at: Instant,
    written: usize,
    reported_at: Option<Instant>,
}

impl Backfill {
    pub fn begin_if_many(&mut self, due: usize, now: Instant) {
        if due >= MIN_DUE {
            self.0.get_or_insert(Running { began_at: now, written: 0, reported_at: None });
        }
    }

    pub fn count_write(&mut self) {
        if let Some(running) = &mut self.0 {
            running.written += 1;
        }
    }

    /// None until something is written, since the due targets may all turn out to need nothing.
    pub fn progress(&self, due: usize, now: Instant) -> Option<BackfillProgress> {
        let Running { began_at, written, .. } = *self.0.as_ref()?;
        let elapsed = now.saturating_duration_since(began_at);
        if elapsed < SHOWN_AFTER || written == 0 || due == 0 {
            return None;
        }
        let seconds_left = (elapsed.as_secs_f64() * due as f64 / written as f64).ceil() as u64;
        Some(BackfillProgress { written, remaining: due, seconds_left })
    }

    /// The next line for the log, if it is time for one. `unfinished` counts every target that has a job.
    pub fn report(&mut self, due: usize, unfinished: usize, now: Instant) -> Option<Report> {
        if due == 0 {
            let ended = self.0.take().filter(|ended| ended.reported_at.is_some())?;
            return Some(Report::BackfillEnded { written: ended.written, took: now - ended.began_at, unfinished });
        }
        let progress = self.progress(due, now)?;
        let reported_at = &mut self.0.as_mut()?.reported_at;
        if reported_at.is_some_and(|at| now - at < REPORT_INTERVAL) {
            return None;
        }
        *reported_at = Some(now);
        Some(Report::Backfilling(progress))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reports of a backfill that writes 50 targets a second, each with its second.
    fn reports_of(targets: usize) -> Vec<(usize, Report)> {
        let start = Instant::now();
        let mut backfill = Backfill::default();
        let mut reports = Vec::new();
        for second in 0..60 {
            let now = start + Duration::from_secs(second as u64);
            let due = targets.saturating_sub(second * 50);
            backfill.begin_if_many(due, now);
            reports.extend(backfill.report(due, due + 3, now).map(|report| (second, report)));
            for _ in 0..due.min(50) {
                backfill.count_write();
            }
        }
        reports
    }

    #[test]
    fn a_long_backfill_is_reported_every_ten_seconds_and_its_end_says_what_is_left() {
        let expected = [
            (2, Report::Backfilling(BackfillProgress { written: 100, remaining: 900, seconds_left: 18 })),
            (12, Report::Backfilling(BackfillProgress { written: 600, remaining: 400, seconds_left: 8 })),
            (20, Report::BackfillEnded { written: 1000, took: Duration::from_secs(20), unfinished: 3 }),
        ];
        assert_eq!(reports_of(1000), expected);
    }

    #[test]
    fn a_short_backfill_is_not_reported() {
        assert_eq!(reports_of(100), []);
    }
}
