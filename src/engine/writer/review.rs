//! Looks at targets again after a change: begins a job where there is work, and ends it where there is none.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use compact_str::CompactString;

use super::Writer;
use super::calls::may_recreate;
use super::doubts::has_doubted_record;
use super::job::{Job, Phase, Refusal};
use super::notices::About;
use super::targets::{Takeover, TargetVerdict};
use crate::engine::awaiting::AwaitedPlans;
use crate::engine::messages::Purpose;
use crate::engine::plans::Revisions;
use crate::engine::problems::Concern;
use crate::engine::step::{Occasion, Recheck};
use crate::engine::{Decision, Effect, Step, World};
use crate::mirror::Diff;
use crate::object::{Claimant, Key, name};
use crate::protocol::{Reason, Reply, Report, Verdict};
use crate::schedule::{Evidence, Lane, WORK_PER_ITEM};

/// How long a target that a team took over and then deleted is not recreated.
const RECREATE_DELAY: Duration = Duration::from_mins(5);
/// A claim and its target that have more bytes than this together count as large.
const MAX_USUAL_SIZE: usize = 128 << 10;

impl Writer {
    /// Reviews every target that a step's changes can bear on, and those that `recheck` names.
    pub fn apply_changes(
        &mut self,
        world: World<'_>,
        revisions: Revisions,
        diffs: &[Diff],
        recheck: Recheck<'_>,
        step: &mut Step,
    ) {
        for claimant in &revisions.troubled {
            self.notices.raise(About::Subject(claimant.clone()), step.now);
        }
        let Revisions { targets: revised, hold_lifted, serial, .. } = revisions;
        let mut stale = affected_targets(world, diffs);
        // A hold can also end because a claimant no longer reads a kind that is in trouble.
        if hold_lifted {
            stale.extend(self.targets.keys_with_reason(Reason::Held).cloned());
            stale.extend(self.awaiting_plans.iter().cloned());
        }
        if recheck != Recheck::Nothing {
            self.state.add_planners(world);
        }
        if let Recheck::Planners(names) = recheck {
            stale.extend(self.unsettled().chain(world.plans.conditions_of_planners(names)).cloned());
            self.next_check_at = step.now;
        }
        for (key, withdrawn) in revised {
            stale.remove(&key);
            self.conditions.review_of(world, &withdrawn, &key, step);
            if serial > self.started_after {
                self.note_ended_claims(world, &key, &withdrawn);
            }
            let is_added = serial > self.started_after && withdrawn.is_empty();
            self.firsts.note_revision(world, &key, is_added);
            let expects_free_name = self.is_first_claim(world, &key, serial, is_added, step);
            self.note_withdrawal(world, &key, &withdrawn, step);
            if step.work.is_slice_used_up() && world.winner(&key).is_some() {
                // Until the review, the job keeps what the revision says.
                self.schedule(world, &key, step);
                step.out.reviews.push(key.clone());
            } else {
                self.review(world, &key, step);
            }
            let Some(job) = self.targets.job_mut(&key) else { continue };
            job.depth = step.occasion.write_depth;
            job.expects_free_name |= expects_free_name;
            for claimant in withdrawn {
                job.add_former_claimant(claimant);
            }
        }
        if recheck == Recheck::Everything {
            self.review_all(world, step);
            return;
        }
        for key in &stale {
            self.review_soon(world, key, step);
        }
    }

    /// Whatever one of our own writes calls for has the write's cause, is as urgent as an event, and is one deeper.
    pub fn trace_to_own_write(
        &self,
        world: World<'_>,
        reply: Option<&(Purpose, Reply)>,
        diffs: &[Diff],
        occasion: &mut Occasion,
    ) {
        if let Some((Purpose::Write(key, _), reply)) = reply
            && reply.object().is_some()
            && let Some(job) = self.targets.job(key)
        {
            *occasion = Occasion { cause: job.cause.clone(), lane: Lane::Fresh, write_depth: job.depth + 1 };
        }
        // A write may come back as an event sooner than as its reply.
        let keys = diffs.iter().flat_map(|diff| parts_in(&world, diff).chain([&diff.key]));
        for job in keys.filter_map(|key| self.targets.job(key)) {
            if matches!(job.phase, Phase::Writing(..)) {
                occasion.write_depth = occasion.write_depth.max(job.depth + 1);
            }
        }
    }

    fn note_ended_claims(&mut self, world: World<'_>, key: &Key, withdrawn: &[Claimant]) {
        // The marks are still to come if the target is being created.
        let recorded = world.recorded(key).first();
        let is_recorded = |claimant: &&Claimant| recorded.is_none_or(|recorded| recorded.planner == claimant.planner);
        if let Some(claimant) = withdrawn.iter().find(is_recorded) {
            self.targets.set_ended_claim(key, claimant.planner.clone());
        }
    }

    pub(super) fn review_all(&mut self, world: World<'_>, step: &mut Step) {
        self.state.add_planners(world);
        let mut all: BTreeSet<Key> = world.plans.all_targets().cloned().collect();
        all.extend(self.targets.reasons().map(|(key, _)| key.clone()));
        all.extend(self.targets.keys_with_job().cloned());
        for key in world.mirror.own_keys(None) {
            self.state.add_kind_of(key);
            all.insert(key.clone());
        }
        for key in &all {
            self.review_soon(world, key, step);
        }
        for (claimant, reason) in world.plans.subjects() {
            if reason.needs_attention() {
                self.notices.raise(About::Subject(claimant.clone()), step.now);
            }
        }
        self.next_check_at = step.now;
    }

    /// Reviews a target without a claim at once. Comparing one with its claim may have to wait for a later step.
    pub(super) fn review_soon(&mut self, world: World<'_>, key: &Key, step: &mut Step) {
        if world.winner(key).is_some() {
            step.out.reviews.push(key.clone());
        } else {
            self.review(world, key, step);
        }
    }

    /// Gives a target a job if it needs one, and ends its job if not.
    pub fn review(&mut self, world: World<'_>, key: &Key, step: &mut Step) {
        self.review_by(world, key, None, step);
    }

    /// Like `review`, for a caller that may have just made the decision.
    pub(super) fn review_by(&mut self, world: World<'_>, key: &Key, decided: Option<Decision>, step: &mut Step) {
        step.work.add(WORK_PER_ITEM);
        if let Some(awaited) = self.awaited_plans(world, key) {
            // The brake has to know of a likely deletion before any other of the same change asks to go.
            if awaited == AwaitedPlans::Successors && world.winner(key).is_none() {
                self.update_brake(world, key, world.decide(key));
            }
            self.awaiting_plans.insert(key.clone());
            self.schedule(world, key, step);
            return;
        }
        self.awaiting_plans.remove(key);
        step.work.add(world.size_of(key));
        let decision = decided.unwrap_or_else(|| self.decide(world, key, step));
        // These two keep up with every change, also while a request is in flight.
        self.update_brake(world, key, decision);
        self.update_takeover(world, key, decision, step.now);
        let job = self.targets.job(key);
        if job.is_some_and(|job| job.phase.has_request_in_flight()) {
            // The reply brings another review.
            return;
        }
        self.firsts.note_review(world, key);
        let must_confirm = job.is_some_and(|job| job.to_confirm.target || job.to_confirm.has_plans());
        // A part that is left alone gets no result, and every event about its host would cost a GET.
        let is_silent = key.part().is_some() && decision != Decision::Settled && world.own(key).is_some();
        let has_unconfirmed_news = world.mirror.is_doubted(key)
            && !is_silent
            && (self.owes_result(world, key) || world.found_made_once(key).is_some());
        if matches!(decision, Decision::Do(_)) || must_confirm || has_unconfirmed_news || has_doubted_record(world, key)
        {
            self.schedule(world, key, step);
        } else {
            self.conclude(world, key, decision, step);
        }
    }

    pub(super) fn awaited_plans(&self, world: World<'_>, key: &Key) -> Option<AwaitedPlans> {
        if world.plans.unplanned.is_empty() {
            return None;
        }
        let others = self.other_claimants_behind(world, key);
        world.awaited_plans(key, world.recorded(key).iter().chain(&others))
    }

    /// Makes sure that the target has a job, and queues that unless it has to go on waiting.
    pub(super) fn schedule(&mut self, world: World<'_>, key: &Key, step: &Step) {
        let job = self.targets.job_or_insert_with(key, || Job::new(step.occasion.cause.clone()));
        if job.phase.has_request_in_flight() {
            return;
        }
        job.is_large = world.size_of(key) > MAX_USUAL_SIZE;
        job.lane = job.lane.min(step.occasion.lane);
        // A different claim deserves a try at once. The same one waits for its retry.
        let has_other_claim = job.failures.as_ref().is_some_and(|failed| failed.claim_hash != claim_hash(world, key));
        if has_other_claim {
            job.failures = None;
            job.cause.caused_by = step.occasion.cause.caused_by.clone();
            self.retries.cancel(key);
        }
        if step.occasion.cause.id.is_some() && (has_other_claim || job.cause.id.is_none()) {
            job.cause.replace_with(&step.occasion.cause);
        }
        job.cause.share_with(&step.occasion.cause);
        let lane = if matches!(job.phase, Phase::WaitingForPlans) { job.lane } else { step.occasion.lane };
        let keeps_waiting = match job.phase {
            Phase::WaitingForPlans => self.awaiting_plans.contains(key),
            Phase::Queued(_) | Phase::Stopped => false,
            Phase::WaitingToRetry => !has_other_claim,
            // `update_brake` may just have taken the deletion out of the hold.
            Phase::HeldByBrake => self.brake.is_holding(key),
            Phase::Confirming(_) | Phase::Writing(..) => true,
        };
        if !keeps_waiting {
            self.enqueue(key, lane);
        }
    }

    /// For a target with nothing to write: ends its job, announces what is owed, and updates its verdict.
    /// A queued key stays in the queue, and `advance` skips it.
    pub(super) fn conclude(&mut self, world: World<'_>, key: &Key, decision: Decision, step: &mut Step) {
        let cause = match self.targets.remove_job(key) {
            Some(job) => job.cause,
            None => step.occasion.cause.clone(),
        };
        self.retries.cancel(key);
        self.announce_owed_result(world, key, decision, &cause, &mut step.out);
        // An earlier writer may have been killed before it could record the target.
        step.out.made_once.extend(world.found_made_once(key));
        if world.own(key).is_none() {
            self.targets.clear_lasting_drift(key);
        }
        if world.own(key).is_none() || decision == Decision::Settled {
            self.targets.clear_ended_claim(key);
        }
        let reason = world.reason_for(key, decision);
        if reason.into_iter().chain(self.targets.reason(key)).any(Reason::needs_attention) {
            step.out.concerns.push((Concern::Target(key.clone()), cause));
        }
        if let Some(reason) = reason {
            self.give_verdict(key, world.explain_leaving(key, reason), step);
        } else if !self.is_fighting(key) {
            self.targets.clear_verdict(key);
        }
    }

    fn is_fighting(&self, key: &Key) -> bool {
        self.targets.reason(key) == Some(Reason::Fight)
            && self.targets.streak(key).is_some_and(|streak| streak.is_fight())
    }

    /// The API server's refusal of the very change that is decided on, if it has given one.
    pub(super) fn refusal(&self, world: World<'_>, key: &Key, decision: Decision) -> Option<&Refusal> {
        let refusal = self.targets.job(key)?.refusal.as_ref()?;
        let is_same_change = matches!(decision, Decision::Do(Effect::Update | Effect::Repair | Effect::Adopt))
            && world.mirror.get(key)?.uid() == refusal.uid
            && refusal.claim_hash == claim_hash(world, key);
        // The hash covers neither the mode nor `onRelease`, which may have changed since.
        let claim = &world.winner(key)?.claim;
        let still_applies =
            if refusal.is_recreatable { may_recreate(world, claim) } else { claim.policy.mode.keeps_content() };
        (is_same_change && still_applies).then_some(refusal)
    }

    /// Whether the next write deletes the target or a patch's fields, either to release it or to recreate it.
    pub(super) fn would_delete(&self, world: World<'_>, key: &Key, decision: Decision) -> bool {
        matches!(decision, Decision::Do(effect) if world.is_destructive(key, effect))
            || self.refusal(world, key, decision).is_some_and(|refusal| refusal.is_recreatable)
    }

    /// Tells the brake whether the target is to be deleted, by a decision that may rest on events alone.
    fn update_brake(&mut self, world: World<'_>, key: &Key, decision: Decision) {
        if self.keep_in_brake(world, key, decision) {
            return;
        }
        if let Some(job) = self.targets.job_mut(key)
            && (job.to_confirm.cancelled_delete || self.brake.is_in_held_batch(key))
        {
            // An event alone must not shrink a held batch.
            self.brake.suspend(key);
            job.to_confirm.cancelled_delete = true;
        } else {
            self.brake.forget(key);
        }
    }

    /// Notes a deletion that is due, and keeps one about which nothing is known. Returns false for any other decision.
    pub(super) fn keep_in_brake(&mut self, world: World<'_>, key: &Key, decision: Decision) -> bool {
        if self.would_delete(world, key, decision)
            && let Some(claimant) = world.responsible(key)
            && let Some((object, _)) = world.own(key)
        {
            let has_ended = self.targets.ended_claim(key) == Some(&claimant.planner);
            let evidence = if has_ended { Evidence::ClaimEnded } else { Evidence::MarksAlone };
            let planner = self.state.wanted().trusted_name(&claimant.planner);
            self.brake.note_deletion(planner, key, object.uid(), evidence);
        } else if matches!(decision, Decision::Leave(Reason::Held | Reason::KindMissing | Reason::Paused)) {
            self.brake.suspend(key);
        } else {
            return false;
        }
        true
    }

    fn update_takeover(&mut self, world: World<'_>, key: &Key, decision: Decision, now: Instant) {
        match decision {
            Decision::Do(Effect::Disown) | Decision::Leave(Reason::Unmanaged) => {
                self.targets.set_takeover(key, Takeover::Exists);
            }
            // Its finalizers are running, or it has gone and its replacement has not come.
            Decision::Leave(Reason::Terminating | Reason::Held | Reason::Paused) => {}
            Decision::Do(Effect::Create) if self.targets.takeover(key) == Some(Takeover::Exists) => {
                let recreate_at = now + RECREATE_DELAY;
                self.targets.set_takeover(key, Takeover::Deleted { recreate_at });
            }
            Decision::Do(Effect::Create) => {}
            _ if world.winner(key).is_none() || world.mirror.get(key).is_some() => {
                self.targets.clear_takeover(key);
            }
            _ => {}
        }
    }

    pub(super) fn give_verdict(&mut self, key: &Key, verdict: Verdict, step: &mut Step) {
        self.report_if_new(key, &verdict, step);
        self.targets.set_verdict(key, TargetVerdict { verdict, missing_permission: None });
    }

    /// Logs a verdict and raises its notice, unless the target has one with the same reason.
    /// Returns whether the reason is new.
    pub(super) fn report_if_new(&mut self, key: &Key, verdict: &Verdict, step: &mut Step) -> bool {
        let reason = verdict.reason;
        let cause = self.cause_of(key).unwrap_or(&step.occasion.cause).clone();
        step.out.concerns.push((Concern::Target(key.clone()), cause.clone()));
        if self.targets.reason(key) == Some(reason) {
            return false;
        }
        if reason.needs_attention() {
            self.notices.raise(About::Target(key.clone()), step.now);
        }
        let is_notable = reason.needs_attention() || reason == Reason::Unavailable;
        let is_logged_once_for_all = matches!(reason, Reason::KindMissing | Reason::DeletionHeld);
        if is_notable && !is_logged_once_for_all {
            step.out.reports.push(Report::Verdict { about: key.clone(), verdict: verdict.clone(), cause });
        }
        true
    }
}

/// The targets whose decision the changes of the mirror can alter without altering a plan.
pub fn affected_targets(world: World<'_>, diffs: &[Diff]) -> BTreeSet<Key> {
    let mut stale = BTreeSet::new();
    for diff in diffs {
        add_affected_targets(world, diff, &mut stale);
    }
    stale
}

fn add_affected_targets(world: World<'_>, diff: &Diff, stale: &mut BTreeSet<Key>) {
    let Diff { key, old, new } = diff;
    let is_marked = old.iter().chain(new).any(|object| object.marks().is_some());
    if is_marked || !world.plans.claims_on(key).is_empty() {
        stale.insert(key.clone());
    }
    stale.extend(parts_in(&world, diff).cloned());
    if !key.kind().is_namespace() {
        return;
    }
    let own_inside = || world.mirror.own_keys(Some(key.name())).cloned();
    let was_terminating = old.as_ref().map(|namespace| namespace.terminating);
    let is_terminating = new.as_ref().map(|namespace| namespace.terminating);
    if was_terminating != is_terminating {
        stale.extend(world.plans.targets_in(key.name()).cloned());
        stale.extend(own_inside());
    } else if !world.plans.held_subjects().is_empty() {
        // The namespace may have withdrawn its consent from a held subject, whose plan has not read it.
        stale.extend(own_inside());
    }
}

/// The parts of the changed object that are claimed, are ours, or were.
fn parts_in<'a>(world: &'a World<'_>, diff: &'a Diff) -> impl Iterator<Item = &'a Key> {
    let former = diff.old.iter().flat_map(|old| old.parts_of(&world.setup.settings.instance));
    world.parts_of(&diff.key).chain(former.map(|part| &part.key))
}

/// The hash of the winning claim, which is empty when there is none.
pub fn claim_hash(world: World<'_>, key: &Key) -> CompactString {
    world.winner(key).map(|winner| winner.claim.body.hash.clone()).unwrap_or_default()
}

/// A digest of all that drift is judged by.
pub fn drift_digest(world: World<'_>, key: &Key) -> Option<String> {
    let (object, marks) = world.own(key)?;
    if key.part().is_some() {
        return Some(name::digest([object.uid(), &marks.hash, object.version_text()]));
    }
    let owners = object.owners();
    let [ours, others] = owners.texts();
    Some(name::digest([object.uid(), &marks.hash, ours, others]))
}
