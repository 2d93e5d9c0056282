//! With write access: turns decisions into requests, one at a time per target.
//!
//! A target with something to do has a job. At each of its turns (`turn`) the decision is made afresh, and the job
//! sends the one request that comes next: a GET for something unconfirmed, or the write. `replies` takes the answers.

mod backlog;
mod housekeeping;
mod ledger;
mod notices;
mod record;
mod replies;
mod turn;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use compact_str::CompactString;

use super::plans::Revisions;
use super::{Decision, Effect, Step, World};
use crate::mirror::{Diff, Stamp};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Cause, Claimant, Key, Kind, Uid, name};
use crate::planners::Claim;
use crate::protocol::{Permission, Reason, Report, State, Verdict};
use crate::schedule::{Batch, Brake, Lane, Queue, Rate, Timers};
pub use backlog::Backlog;
use housekeeping::HOUSEKEEPING;
use ledger::Ledger;
use notices::{About, Notices};
use record::Record;

/// How long a Broker that a team took over and then deleted is not recreated.
const SPARED_FOR: Duration = Duration::from_mins(5);

#[derive(Default)]
struct Job {
    cause: Cause,
    /// Keys that the API server has answered for during this attempt.
    fetched: Vec<Key>,
    /// GETs in this attempt for keys that had been fetched already, because events keep changing them.
    refetches: u32,
    /// Fetch the target even if the mirror vouches for it.
    probe: bool,
    /// Claimants that withdrew or changed their claim, perhaps on an event's word alone.
    former: Vec<Claimant>,
    /// How many of our own writes led to this job, each by changing a plan.
    depth: u32,
    /// Its deletion is held and seems no longer wanted. It leaves its batch only once that is confirmed.
    reprieved: bool,
    /// When the deletion was decided on. Kinds that its plan searched must have been listed since.
    doomed_at: Option<Stamp>,
    failures: u32,
    /// The claim that the failures were about.
    failed_hash: CompactString,
    /// An immutable change from this uid to this claim was refused. If true, deleting the target would solve it.
    immutable: Option<(Uid, CompactString, bool)>,
    sent: Option<Sent>,
}

/// A write in flight.
struct Sent {
    effect: Effect,
    claimant: Option<Claimant>,
    claim: Option<Claim>,
    /// Of a release's result.
    id: String,
}

/// A target's own verdict.
struct Standing {
    verdict: Verdict,
    permission: Option<Permission>,
}

/// Consecutive writes of the same claim, each soon after the last.
struct Streak {
    hash: CompactString,
    count: u32,
    last: Instant,
}

pub struct Writer {
    term: u64,
    until: Option<Instant>,
    started: bool,
    /// During the step of a write's reply: the depth of what that write calls for.
    echo: u32,
    jobs: HashMap<Key, Job>,
    queue: Queue,
    retries: Timers<Key>,
    rate: Rate,
    brake: Brake,
    /// Targets whose jobs wait for one GET, by the key that it is for.
    confirming: HashMap<Key, Vec<Key>>,
    standings: HashMap<Key, Standing>,
    /// Targets that were taken over and, once they are deleted, until when they are not recreated.
    spared: HashMap<Key, Option<Instant>>,
    streaks: HashMap<Key, Streak>,
    /// Targets that looked drifted right after our own write, which another write would not change.
    accepted: HashMap<Key, String>,
    ledger: Ledger,
    notices: Notices,
    record: Record,
    housekeeping_at: Instant,
    probes_at: Instant,
    reported: Vec<Batch>,
}

impl Writer {
    pub fn new(term: u64, state: State, until: Option<Instant>, now: Instant) -> Self {
        let mut brake = Brake::default();
        state.braked.iter().for_each(|planner| brake.inherit(planner));
        Self {
            term,
            until,
            started: false,
            echo: 0,
            jobs: HashMap::new(),
            queue: Queue::default(),
            retries: Timers::default(),
            rate: Rate::new(now),
            brake,
            confirming: HashMap::new(),
            standings: HashMap::new(),
            spared: HashMap::new(),
            streaks: HashMap::new(),
            accepted: HashMap::new(),
            ledger: Ledger::default(),
            notices: Notices::new(now),
            record: Record::new(state),
            housekeeping_at: now,
            probes_at: now,
            reported: Vec::new(),
        }
    }

    pub fn renew(&mut self, until: Instant) {
        self.until = Some(until);
    }

    pub fn may_write(&self, now: Instant) -> bool {
        self.started && self.until.is_none_or(|until| until > now)
    }

    pub fn has_started(&self) -> bool {
        self.started
    }

    /// Begins, on a mirror that was just listed. Returns the digest of the catalog that was last announced, if known.
    pub fn start(&mut self, world: World<'_>, step: &mut Step) -> String {
        self.started = true;
        self.probes_at = step.now + world.setup.settings.cluster.resync.0;
        let handover = self.record.take_handover();
        self.ledger.inherit(world, &handover);
        self.review_all(world, step);
        handover.get(ledger::CATALOG).cloned().unwrap_or_default()
    }

    pub fn handover(&self, catalog: String) -> State {
        State { handover: self.ledger.digests(catalog), ..self.record.state().clone() }
    }

    /// Reviews every target that a step's changes can bear on.
    pub fn apply_changes(
        &mut self,
        world: World<'_>,
        revisions: Revisions,
        diffs: &[Diff],
        everything: bool,
        step: &mut Step,
    ) {
        if !self.started {
            return;
        }
        for claimant in revisions.troubled {
            self.notices.raise(About::Subject(claimant), step.now);
        }
        // A write comes back as its reply or, sooner, as an event.
        let in_flight = diffs.iter().filter_map(|diff| self.jobs.get(&diff.key)).filter(|job| job.sent.is_some());
        let depth = in_flight.map(|job| job.depth + 1).fold(std::mem::take(&mut self.echo), u32::max);
        let mut stale: BTreeSet<Key> = revisions.targets.keys().cloned().collect();
        for Diff { key, old, new } in diffs {
            let is_marked = old.iter().chain(new).any(|object| object.marks().is_some());
            if is_marked || !world.plans.stakes(key).is_empty() {
                stale.insert(key.clone());
            }
            let terminating =
                |object: &Option<_>| object.as_deref().map(|object: &crate::object::Object| object.terminating);
            if key.kind().is_namespace() && terminating(old) != terminating(new) {
                stale.extend(world.plans.targets_in(key.name()).cloned());
                stale.extend(world.mirror.own_objects(Some(key.name())).map(|object| object.key.clone()));
            } else if key.kind().is_namespace() && !world.plans.held_subjects().is_empty() {
                // It may have withdrawn its consent from a subject that is held, whose plan has not read it.
                stale.extend(world.mirror.own_objects(Some(key.name())).map(|object| object.key.clone()));
            }
        }
        // A hold can also end because a claimant no longer reads a kind that is in trouble.
        if revisions.hold_lifted {
            stale.extend(self.standings().filter(|(_, reason)| *reason == Reason::Held).map(|(key, _)| key.clone()));
        }
        stale.iter().for_each(|key| self.review(world, key, step));
        if everything {
            self.review_all(world, step);
        }
        for (key, withdrawn) in revisions.targets {
            let Some(job) = self.jobs.get_mut(&key) else { continue };
            job.depth = depth;
            for claimant in withdrawn {
                if job.former.len() < MAX_CLAIMANTS && !job.former.contains(&claimant) {
                    job.former.push(claimant);
                }
            }
        }
    }

    fn review_all(&mut self, world: World<'_>, step: &mut Step) {
        let mut all: BTreeSet<Key> = world.plans.winners().map(|stake| stake.claim.target.clone()).collect();
        all.extend(self.standings.keys().chain(self.jobs.keys()).cloned());
        for object in world.mirror.own_objects(None) {
            self.record.add_kind(object.key.kind());
            all.insert(object.key.clone());
        }
        all.iter().for_each(|key| self.review(world, key, step));
        for (claimant, _) in world.plans.subjects().filter(|(_, reason)| reason.needs_attention()) {
            self.notices.raise(About::Subject(claimant.clone()), step.now);
        }
        self.housekeeping_at = step.now;
    }

    /// The decision, given what only the writer remembers.
    fn decide(&self, world: World<'_>, key: &Key) -> Decision {
        match world.decide(key) {
            Decision::Do(Effect::Repair) if self.accepted.get(key) == appearance(world, key).as_ref() => {
                Decision::Settled
            }
            decision => decision,
        }
    }

    /// Gives a target a job if it needs one, and takes the job away if not.
    fn review(&mut self, world: World<'_>, key: &Key, step: &mut Step) {
        let decision = self.decide(world, key);
        self.note_deletion(world, key, decision);
        self.note_takeover(world, key, decision, step.now);
        if self.queue.is_running(key) {
            return;
        }
        let probing = self.jobs.get(key).is_some_and(|job| job.probe || job.reprieved);
        let result_unconfirmed = world.mirror.is_doubted(key) && self.ledger.is_behind(world, key);
        if !matches!(decision, Decision::Do(_)) && !probing && !result_unconfirmed {
            return self.conclude(world, key, decision, step);
        }
        let job = self.jobs.entry(key.clone()).or_insert_with(|| Job { cause: step.cause.clone(), ..Job::default() });
        // A different claim deserves a try at once. The same one waits for its retry.
        let is_retargeted = job.failures > 0 && job.failed_hash != hash_of(world, key);
        if is_retargeted {
            job.failures = 0;
            self.retries.cancel(key);
        }
        if step.cause.id.is_some() && (is_retargeted || job.cause.id.is_none()) {
            job.cause = step.cause.clone();
        }
        if self.retries.get(key).is_none() && !self.brake.is_holding(key) {
            self.queue.push(key, step.lane);
        }
    }

    /// There is nothing to write: says what is owed, and forgets the job.
    fn conclude(&mut self, world: World<'_>, key: &Key, decision: Decision, step: &mut Step) {
        let cause = self.jobs.remove(key).map_or_else(|| step.cause.clone(), |job| job.cause);
        self.retries.cancel(key);
        self.ledger.catch_up(world, key, decision, &cause, &mut step.out);
        if world.own(key).is_none() {
            self.accepted.remove(key);
        }
        match decision {
            Decision::Leave(reason) => self.stand(key, world.explain_leaving(key, reason), None, step),
            _ if self.is_fighting(key) => false,
            _ => self.standings.remove(key).is_some(),
        };
    }

    /// Sets a target's verdict, and reports whether its reason is new.
    fn stand(&mut self, key: &Key, verdict: Verdict, permission: Option<Permission>, step: &mut Step) -> bool {
        let reason = verdict.reason;
        let is_new = self.standings.get(key).is_none_or(|standing| standing.verdict.reason != reason);
        if is_new && reason.needs_attention() {
            self.notices.raise(About::Target(key.clone()), step.now);
        }
        // These two are logged once for all the targets that they affect.
        if is_new
            && (reason.needs_attention() || reason == Reason::Unavailable)
            && !matches!(reason, Reason::KindMissing | Reason::DeletionHeld)
        {
            let cause = self.cause_of(key).unwrap_or(&step.cause).clone();
            step.out.reports.push(Report::Verdict { about: key.clone(), verdict: verdict.clone(), cause });
        }
        self.standings.insert(key.clone(), Standing { verdict, permission });
        is_new
    }

    fn note_deletion(&mut self, world: World<'_>, key: &Key, decision: Decision) {
        let deletes = decision == Decision::Do(Effect::Delete) || self.refusal(world, key, decision) == Some(true);
        match (world.responsible(key), world.own(key)) {
            (Some(claimant), Some((object, _))) if deletes => self.brake.intend(&claimant.planner, key, object.uid()),
            _ if matches!(decision, Decision::Leave(Reason::Held | Reason::KindMissing)) => self.brake.suspend(key),
            _ if self.brake.is_holding(key) || self.jobs.get(key).is_some_and(|job| job.reprieved) => {
                self.brake.suspend(key);
                self.jobs.entry(key.clone()).or_default().reprieved = true;
            }
            _ => self.brake.forget(key),
        }
    }

    /// Whether this very change was refused as immutable and, if so, whether recreating the target would work.
    fn refusal(&self, world: World<'_>, key: &Key, decision: Decision) -> Option<bool> {
        let (uid, hash, recreatable) = self.jobs.get(key)?.immutable.as_ref()?;
        let applies = matches!(decision, Decision::Do(Effect::Update | Effect::Repair | Effect::Adopt));
        (applies && world.mirror.get(key)?.uid() == *uid && *hash == hash_of(world, key)).then_some(*recreatable)
    }

    fn note_takeover(&mut self, world: World<'_>, key: &Key, decision: Decision, now: Instant) {
        match decision {
            Decision::Do(Effect::Disown) | Decision::Leave(Reason::Unmanaged) => {
                _ = self.spared.insert(key.clone(), None)
            }
            // Its finalizers are running, or it has gone and its replacement has not come.
            Decision::Leave(Reason::Terminating | Reason::Held) => {}
            Decision::Do(Effect::Create) => {
                self.spared.entry(key.clone()).and_modify(|until| _ = until.get_or_insert(now + SPARED_FOR));
            }
            _ if world.winner(key).is_none() || world.mirror.get(key).is_some() => _ = self.spared.remove(key),
            _ => {}
        }
    }

    pub fn pump(&mut self, world: World<'_>, step: &mut Step) {
        let now = step.now;
        if !self.may_write(now) {
            // Without its Lease the writer does nothing, and looks again later.
            self.housekeeping_at = now + HOUSEKEEPING;
            self.rate.pause_until(if self.started { self.housekeeping_at } else { now });
            return;
        }
        if self.housekeeping_at <= now {
            self.keep_house(world, step);
        }
        while let Some(key) = self.retries.pop_due(now) {
            self.queue.push(&key, Lane::Backfill);
        }
        while self.record.is_saved() && self.rate.ready_at() <= now {
            let Some(key) = self.queue.pop() else { break };
            self.take_turn(world, &key, step);
        }
        self.record.pump(self.term, now, &mut step.out);
        self.notices.pump(world, &self.standings, self.term, now, &mut step.out);
    }

    /// A time in the past would spin, so what cannot start now is left to the reply or the tick that frees it.
    pub fn wake_at(&self) -> Option<Instant> {
        if !self.started {
            return None;
        }
        let unpaused = |at: Instant| at.max(self.rate.ready_at());
        let queued = (self.queue.has_ready() && self.record.is_saved()).then(|| self.rate.ready_at());
        let timers =
            [self.retries.next(), self.notices.wake_at(), self.record.wake_at()].into_iter().flatten().map(unpaused);
        timers.chain(queued).chain([self.housekeeping_at]).min()
    }

    pub fn written_kinds(&self) -> &BTreeSet<Kind> {
        &self.record.state().kinds
    }

    pub fn is_busy(&self) -> bool {
        self.queue.running() > 0 || self.record.is_in_flight()
    }

    pub fn batches(&self) -> Vec<Batch> {
        self.brake.batches()
    }

    pub fn standings(&self) -> impl Iterator<Item = (&Key, Reason)> {
        self.standings.iter().map(|(key, standing)| (key, standing.verdict.reason))
    }

    /// Why the target failed or is left alone.
    pub fn standing(&self, key: &Key) -> Option<&Verdict> {
        self.standings.get(key).map(|standing| &standing.verdict)
    }

    pub fn is_done_with(&self, key: &Key) -> bool {
        self.started && !self.jobs.contains_key(key) && !self.standings.contains_key(key)
    }

    pub fn missing_permissions(&self) -> impl Iterator<Item = &Permission> {
        self.standings
            .values()
            .filter_map(|standing| standing.permission.as_ref())
            .chain(self.record.missing_permission())
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        let maps = [self.jobs.len(), self.standings.len(), self.spared.len(), self.streaks.len(), self.accepted.len()];
        maps.iter().sum::<usize>() + self.ledger.len()
    }
}

/// Of the winning claim; empty when there is none.
fn hash_of(world: World<'_>, key: &Key) -> CompactString {
    world.winner(key).map(|stake| stake.claim.body.hash.clone()).unwrap_or_default()
}

/// A digest of all that drift is judged by.
fn appearance(world: World<'_>, key: &Key) -> Option<String> {
    let (object, marks) = world.own(key)?;
    Some(name::digest([object.uid(), &marks.hash, object.fields().unwrap_or_default()]))
}
