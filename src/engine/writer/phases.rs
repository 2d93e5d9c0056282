//! The moves between a job's phases. Each tells the queue, the timers or the awaited GETs of the move.
//!
//! ```text
//!   review finds work ──► Queued ◄───────────────────────────────────────────────────────┐
//!                           │ the queue gives the job out                                │
//!                           ├─► Confirming ──── answered ────────────────────────────────┤
//!                           │       └─ failed ──────┐                                    │
//!                           ├─► WaitingToRetry ◄────┤ ── due, or the claim has changed ──┤
//!                           │       ┌─ failed ──────┘                                    │
//!                           ├─► Writing ─────── a conflict, or the target is recreated ──┤
//!                           │       └─ succeeded: the job ends                           │
//!                           ├─► WaitingForPlans ─ they are made ─────────────────────────┤
//!                           ├─► HeldByBrake ─── approved, or no longer held ─────────────┤
//!                           ├─► Stopped ─────── reviewed after any change ───────────────┘
//!                           └─► nothing is left to do: the job ends
//! ```
//!
//! A review also ends a job that has nothing left to write or confirm, unless a request is in flight.
//! The queue counts a job as running from giving it out until it has no request in flight.

use std::time::Instant;

use super::Writer;
use super::job::{Attempt, Job, Phase, Sent};
use crate::engine::Step;
use crate::engine::messages::Purpose;
use crate::object::Key;
use crate::protocol::Call;
use crate::schedule::{Lane, Load};

impl Writer {
    fn set_phase(&mut self, key: &Key, next: impl FnOnce(Attempt) -> Phase) {
        if let Some(job) = self.targets.job_mut(key) {
            job.phase.move_to(next);
        }
    }

    /// Queues the job or, if it is queued, moves it to a faster lane.
    pub(super) fn enqueue(&mut self, key: &Key, lane: Lane) {
        self.set_phase(key, Phase::Queued);
        self.queue.push(key, lane, self.targets.job(key).map_or(Load::Usual, Job::load));
    }

    /// Has the job wait for a GET of `doubted`, and sends one unless one is in flight.
    pub(super) fn begin_confirming(&mut self, key: &Key, doubted: Key, term: u64, step: &mut Step) {
        self.set_phase(key, |mut attempt| {
            if attempt.fetched.contains(&doubted) {
                attempt.refetches += 1;
            }
            Phase::Confirming(attempt)
        });
        let waiting = self.awaited_gets.entry(doubted.clone()).or_default();
        if waiting.is_empty() {
            step.out.calls.push((Purpose::Confirm(doubted.clone(), term), Call::Get(doubted)));
        }
        waiting.push(key.clone());
    }

    pub(super) fn begin_writing(&mut self, key: &Key, sent: Sent) {
        self.set_phase(key, |attempt| Phase::Writing(attempt, Box::new(sent)));
    }

    /// Gives up the job's place among the running, and returns the write that was answered, if it was one.
    /// The caller has to queue the job, have it wait, or end it.
    pub(super) fn end_request(&mut self, key: &Key) -> Option<Box<Sent>> {
        self.queue.finish(key);
        self.targets.job_mut(key)?.phase.move_to(Phase::Queued)
    }

    pub(super) fn wait_to_retry(&mut self, key: &Key, until: Instant) {
        self.set_phase(key, |_| Phase::WaitingToRetry);
        self.queue.finish(key);
        self.retries.set(key, until);
    }

    pub(super) fn wait_for_plans(&mut self, key: &Key) {
        self.set_phase(key, |_| Phase::WaitingForPlans);
        self.queue.finish(key);
        self.awaiting_plans.insert(key.clone());
    }

    /// For a deletion that the brake has just refused.
    pub(super) fn wait_for_brake(&mut self, key: &Key) {
        self.set_phase(key, |_| Phase::HeldByBrake);
        self.queue.finish(key);
    }

    pub(super) fn stop(&mut self, key: &Key) {
        self.set_phase(key, |_| Phase::Stopped);
        self.queue.finish(key);
    }

    /// Between steps, every scheduler has exactly the jobs whose phase says so.
    #[cfg(test)]
    pub fn assert_phases_match_schedulers(&self) {
        let mut in_flight = 0;
        for (key, job) in self.targets.jobs() {
            let phase = &job.phase;
            let awaits_get = self.awaited_gets.values().flatten().any(|waiting| waiting == key);
            assert_eq!(self.queue.is_waiting(key), matches!(phase, Phase::Queued(_)), "{key}");
            assert_eq!(self.queue.is_running(key), phase.has_request_in_flight(), "{key}");
            assert_eq!(awaits_get, matches!(phase, Phase::Confirming(_)), "{key}");
            assert_eq!(self.retries.get(key).is_some(), matches!(phase, Phase::WaitingToRetry), "{key}");
            assert!(!self.brake.is_holding(key) || matches!(phase, Phase::HeldByBrake), "{key}");
            assert!(self.awaiting_plans.contains(key) || !matches!(phase, Phase::WaitingForPlans), "{key}");
            in_flight += usize::from(phase.has_request_in_flight());
        }
        assert_eq!(self.queue.running(), in_flight);
    }
}
