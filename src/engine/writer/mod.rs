//! With write access: turns decisions into requests, one at a time for each target.
//!
//! `targets` holds all that the writer knows about each target. One with something to do has a `job`, which is in
//! one of the `phases`. `review` begins and ends jobs. When the queue gives a job out, `advance` decides afresh and
//! sends the one request that comes next: a GET for one of its `doubts`, or the write that `calls` chooses. `replies`
//! takes the answers.

mod advance;
mod backfill;
mod brake_log;
mod calls;
mod conditions;
mod doubts;
mod first_claims;
mod generated;
mod handover;
mod job;
mod notices;
mod own_status;
mod periodic;
mod phases;
mod replies;
mod results;
mod review;
mod standing;
mod state_store;
mod status;
mod streak;
mod targets;
mod withdrawals;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::leadership::Leadership;
use super::plans::Serial;
use super::{Step, World};
use crate::object::Key;
use crate::protocol::State;
use crate::schedule::{Brake, Lane, Queue, Rate, Timers};
use backfill::Backfill;
use brake_log::BrakeLog;
pub use calls::{call_to_release, call_to_write};
use conditions::Conditions;
use generated::Firsts;
pub use handover::Handover;
use notices::Notices;
use own_status::UnwritableKinds;
use periodic::CHECK_INTERVAL;
pub use results::fingerprint;
pub use review::affected_targets;
pub use standing::Standing;
use state_store::StateStore;
pub use status::Backlog;
use targets::Targets;

/// The longest wait between two tries at one target.
const MAX_BACKOFF: Duration = Duration::from_mins(2);

pub struct Writer {
    targets: Targets,
    /// Orders the queued jobs, and limits how many have a request in flight.
    queue: Queue,
    /// When each job that waits for a retry is queued again.
    retries: Timers<Key>,
    /// The targets to review again when more has been planned.
    awaiting_plans: BTreeSet<Key>,
    /// The last change before this writer started. It has not seen a claim end that this or an earlier one ended.
    started_after: Serial,
    /// Those that the state named when this writer took over.
    planners_at_start: BTreeSet<String>,
    /// A full announcement's last pass has begun, or the last writer has handed over.
    has_announced_unsettled: bool,
    brake: Brake,
    brake_log: BrakeLog,
    /// For each GET in flight, by the key that it fetches: the targets whose jobs wait for it.
    awaited_gets: HashMap<Key, Vec<Key>>,
    rate: Rate,
    backfill: Backfill,
    notices: Notices,
    conditions: Conditions,
    unwritable: UnwritableKinds,
    firsts: Firsts,
    state: StateStore,
    next_check_at: Instant,
    next_resync_at: Instant,
}

impl Writer {
    pub fn new(state: State, term: u64, now: Instant) -> Self {
        let mut brake = Brake::of_term(term);
        for planner in &state.braked {
            brake.inherit(planner);
        }
        Self {
            targets: Targets::default(),
            queue: Queue::default(),
            retries: Timers::default(),
            awaiting_plans: BTreeSet::new(),
            started_after: Serial::default(),
            planners_at_start: state.planners.clone(),
            has_announced_unsettled: false,
            brake,
            brake_log: BrakeLog::default(),
            awaited_gets: HashMap::new(),
            rate: Rate::new(now),
            backfill: Backfill::default(),
            notices: Notices::new(now),
            conditions: Conditions::default(),
            unwritable: UnwritableKinds::default(),
            firsts: Firsts::new(&state),
            state: StateStore::new(state),
            next_check_at: now,
            next_resync_at: now,
        }
    }

    /// Begins, on a mirror that was just listed.
    /// Returns what else the last writer has announced, if its targets are still just as it announced them.
    pub fn start(&mut self, world: World<'_>, last_change: Serial, step: &mut Step) -> Option<Handover> {
        self.started_after = last_change;
        self.next_resync_at = step.now + world.setup.settings.cluster.resync.0;
        let handover = self.accept_handover(world);
        self.has_announced_unsettled = handover.is_some();
        self.schedule_first_claims(world, step);
        self.review_all(world, step);
        handover
    }

    /// Starts every request that is due and that the limits allow.
    pub fn send_due(&mut self, world: World<'_>, leadership: &Leadership, step: &mut Step) {
        let now = step.now;
        if !leadership.may_write(now) {
            // Without its Lease the writer does nothing, and looks again later.
            self.next_check_at = now + CHECK_INTERVAL;
            let resume_at = if leadership.has_started() { self.next_check_at } else { now };
            self.rate.pause_until(resume_at);
            return;
        }
        if self.next_check_at <= now {
            self.run_periodic_checks(world, step);
        }
        while let Some(key) = self.retries.pop_due(now) {
            self.enqueue(&key, Lane::Backfill);
        }
        self.backfill.begin_if_many(self.due_count(), now);
        let term = leadership.term();
        step.work.begin_slice();
        while self.state.is_saved() && self.rate.ready_at() <= now && !step.work.is_slice_used_up() {
            let Some(key) = self.queue.pop() else { break };
            self.advance(world, &key, term, step);
        }
        self.conditions.review_changed(world, step);
        self.state.send_due(term, now, &mut step.out);
        self.notices.send_due(world, &self.targets, term, now, &mut step.out);
    }

    /// When `send_due` next has work. A time in the past would make the caller spin, so what cannot
    /// start now is left to the reply or the tick that frees it.
    pub fn wake_at(&self) -> Instant {
        let ready_at = self.rate.ready_at();
        let can_advance = self.queue.has_ready() && self.state.is_saved();
        let queue_at = (can_advance || self.conditions.has_changes()).then_some(ready_at);
        let times = [queue_at, self.retries.next(), self.notices.wake_at(), self.state.wake_at()];
        let unpaused = times.into_iter().flatten().map(|at| at.max(ready_at));
        unpaused.fold(self.next_check_at, Instant::min)
    }
}
