//! What the writer does with the API server's replies. The mirror has them already.

use std::time::{Duration, Instant};

use super::job::{Job, Matter, Refusal, Sent};
use super::notices::About;
use super::results::result_of_write;
use super::review::{claim_hash, drift_digest};
use super::streak::Streak;
use super::targets::TargetVerdict;
use super::{MAX_BACKOFF, Writer};
use crate::engine::announcement::Problem;
use crate::engine::messages::{Pending, Purpose};
use crate::engine::{Decision, Effect, Step, World};
use crate::object::{Key, Object};
use crate::planners::Claim;
use crate::protocol::{Class, Failure, Reason, Reply, Report, ResultType, Verdict};
use crate::schedule::{Lane, backoff};

/// While the API server is away, everything waits this long between tries.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);
/// Up to this many failures, a job whose next try will differ makes it at once.
const MAX_IMMEDIATE_RETRIES: u32 = 2;

/// A request that failed for one job.
struct FailedRequest<'a> {
    target: &'a Key,
    failure: &'a Failure,
    /// None if it was a GET.
    sent: Option<&'a Sent>,
    /// It was for the target itself, and not for something that a plan read.
    is_for_target: bool,
}

impl Writer {
    /// Takes the reply to a request of this writer's term.
    pub fn take_reply(&mut self, world: World<'_>, purpose: Purpose, reply: Reply, step: &mut Step) {
        let failure = if let Reply::Failed(failure) = &reply { Some(failure.clone()) } else { None };
        match purpose {
            Purpose::Confirm(fetched, _) => {
                for target in self.awaited_gets.remove(&fetched).unwrap_or_default() {
                    self.take_get_reply(world, &target, &fetched, failure.as_ref(), step);
                }
            }
            Purpose::Write(target, _) => {
                let Some(sent) = self.end_request(&target) else { return };
                if let Some(failure) = &failure {
                    let request = FailedRequest { target: &target, failure, sent: Some(&sent), is_for_target: true };
                    self.take_failure(world, &request, step);
                } else {
                    self.take_success(world, &target, &sent, &reply, step);
                }
            }
            Purpose::Notice(_) => self.notices.take_reply(failure, step.now, &mut step.out),
            Purpose::SaveState(_) => self.state.take_reply(failure, step.now, &mut step.out),
            Purpose::Listing(..) | Purpose::Hint(_) | Purpose::RuleCrd | Purpose::RuleStatus(..) => {}
        }
    }

    fn take_get_reply(
        &mut self,
        world: World<'_>,
        target: &Key,
        fetched: &Key,
        failure: Option<&Failure>,
        step: &mut Step,
    ) {
        self.end_request(target);
        let deferred = self.targets.job_mut(target).and_then(|job| job.deferred_failure.take_if(|_| fetched == target));
        if let Some(failure) = failure {
            let request = FailedRequest { target, failure, sent: None, is_for_target: target.host() == fetched };
            self.take_failure(world, &request, step);
            return;
        }
        if let Some(attempt) = self.targets.job_mut(target).and_then(|job| job.phase.attempt_mut())
            && !attempt.fetched.contains(fetched)
        {
            attempt.fetched.push(fetched.clone());
        }
        if let Some((sent, failure)) = deferred.as_deref()
            && world.mirror.get(target).is_none()
            && sent.claim.as_ref() == world.winner(target).map(|winner| &winner.claim)
        {
            self.take_failure(world, &FailedRequest { target, failure, sent: Some(sent), is_for_target: true }, step);
        } else {
            self.continue_attempt(world, target, step);
        }
    }

    /// Queues the job ahead of all that have not begun, if it is still needed.
    fn continue_attempt(&mut self, world: World<'_>, key: &Key, step: &mut Step) {
        self.review(world, key, step);
        if self.targets.job(key).is_some() {
            self.enqueue(key, Lane::Continuing);
        }
    }

    /// Ends the job of a write that was carried out.
    fn take_success(&mut self, world: World<'_>, key: &Key, sent: &Sent, reply: &Reply, step: &mut Step) {
        let Some(job) = self.targets.remove_job(key) else { return };
        let Job { cause, depth, to_confirm, former_claimants, .. } = *job;
        self.backfill.count_write();
        step.out.reports.push(Report::Wrote {
            effect: sent.effect.into(),
            target: key.clone(),
            planner: sent.claimant.as_ref().map(|claimant| self.trusted_name(claimant).to_owned()).unwrap_or_default(),
            cause: cause.clone(),
        });
        let decision = self.decide(world, key, step);
        match (sent.effect, &sent.claim, reply.object().flatten()) {
            // The first half of a recreation. The last result stands until the second, or the target's end, is announced.
            (Effect::Delete, Some(_), _) => {}
            (Effect::Delete | Effect::Unpatch | Effect::Keep | Effect::Disown, ..) => {
                self.announce_released(world, key, sent, &cause, &mut step.out);
            }
            (effect, Some(claim), Some(object)) => {
                let new_keys = if let Reply::Generated { keys, .. } = reply { &keys[..] } else { &[] };
                let regenerated = self.verdict_on_new_values(key, sent, new_keys);
                if let Some(verdict) = &regenerated {
                    let report = Report::Verdict { about: key.clone(), verdict: verdict.clone(), cause: cause.clone() };
                    step.out.reports.push(report);
                    self.notices.raise(About::Write(key.clone(), verdict.message.clone()), step.now);
                }
                if let Some(claimant) = &sent.claimant {
                    if let Some(verdict) = regenerated.clone() {
                        let problem = Problem { claimant: claimant.clone(), target: Some(key.clone()), verdict };
                        step.out.passing_problems.push((problem, cause.clone()));
                    }
                    let verdict = regenerated.unwrap_or_else(|| world.explain(claimant));
                    let result = result_of_write(ResultType::Applied, key, claimant, verdict, sent);
                    self.announce_applied(world, object, result, &cause, &mut step.out);
                    step.out.made_once.extend(sent.made_once());
                }
                self.extend_streak(key, effect, claim, decision, step.now);
                self.note_lasting_drift(world, key, object, decision);
            }
            _ => {}
        }
        if to_confirm.withdrawal {
            // The withdrawal came while the write was in flight.
            self.note_withdrawal(world, key, &former_claimants, step);
        }
        self.review_by(world, key, Some(decision), step);
        if let Some(next_job) = self.targets.job_mut(key) {
            next_job.depth = depth;
        }
    }

    fn extend_streak(&mut self, key: &Key, effect: Effect, claim: &Claim, decision: Decision, now: Instant) {
        // New claimants are no fight, however fast they come. But if admission has changed our marks,
        // the update is still due, and every write would call for another.
        let is_finished_update = matches!(effect, Effect::Update | Effect::Rotate) && decision != Decision::Do(effect);
        let same_claim = self.targets.streak(key).filter(|streak| streak.claim_hash == claim.body.hash);
        let count = if is_finished_update { 0 } else { same_claim.map_or(0, |streak| streak.count) + 1 };
        let streak = Streak { claim_hash: claim.body.hash.clone(), count, last_write: now };
        self.targets.set_streak(key, streak);
    }

    /// Notes any drift in the very version that our write made. Another write would not help.
    fn note_lasting_drift(&mut self, world: World<'_>, key: &Key, written: &Object, decision: Decision) {
        self.targets.clear_lasting_drift(key);
        if world.mirror.get(key).is_some_and(|live| live.version == written.version)
            && decision == Decision::Do(Effect::Repair)
            && let Some(digest) = drift_digest(world, key)
        {
            self.targets.set_lasting_drift(key, digest);
        }
    }

    fn take_failure(&mut self, world: World<'_>, request: &FailedRequest<'_>, step: &mut Step) {
        let key = request.target;
        let class = &request.failure.class;
        if let Some(pause) = pause_for_all(class) {
            if matches!(class, Class::Throttled(_)) {
                self.slow_down(world, pause, step);
            }
            self.rate.pause_until(step.now + pause);
            self.wait_to_retry(key, step.now);
            return;
        }
        if request.sent.is_some() && self.unwritable.take_failure(world, key, request.failure, step) {
            self.conclude(world, key, Decision::Settled, step);
            return;
        }
        let Some(job) = self.targets.job_mut(key) else { return };
        if std::mem::take(&mut job.expects_free_name)
            && let Some(sent) = request.sent
            && may_hide_other_object(world, job, request)
        {
            job.deferred_failure = Some(Box::new((sent.clone(), request.failure.clone())));
            job.to_confirm.target = true;
            self.continue_attempt(world, key, step);
            return;
        }
        let failures = job.count_failure(claim_hash(world, key), matter_of(world, request));
        prepare_next_try(world, job, request, &mut step.out);
        let next_try_differs = matches!(class, Class::Conflict | Class::Immutable { recreatable: true });
        if next_try_differs && failures <= MAX_IMMEDIATE_RETRIES {
            self.continue_attempt(world, key, step);
            return;
        }
        let wait = backoff(failures, MAX_BACKOFF).max(request.failure.retry_after.unwrap_or_default());
        self.wait_to_retry(key, step.now + wait);
        if let Some(reason) = reason_for(class) {
            // A new claim that fails like the last one is news all the same.
            if failures == 1 {
                self.targets.clear_verdict(key);
            }
            self.give_failure_verdict(world, request, reason, step);
        }
        self.review(world, key, step);
    }

    fn slow_down(&mut self, world: World<'_>, pause: Duration, step: &mut Step) {
        let configured = world.setup.settings.cluster.writes_per_second;
        let was_at_full_rate = self.rate.limit(step.now, configured) == configured;
        self.rate.slow_down(step.now, pause);
        let limit = self.rate.limit(step.now, configured);
        if was_at_full_rate && limit < configured {
            let message =
                format!("The API server has answered 429, so writes slow down to {limit:.0} a second for now.");
            step.out.reports.push(Report::Warning(message));
        }
    }

    fn give_failure_verdict(&mut self, world: World<'_>, request: &FailedRequest<'_>, reason: Reason, step: &mut Step) {
        let key = request.target;
        let verdict = Verdict::new(reason, request.describe());
        let is_new = self.report_if_new(key, &verdict, step);
        // A failed confirmation has no result, because the plan that asked for it may be forged.
        let has_result = request.sent.is_some() || (request.is_for_target && reason == Reason::Forbidden);
        if is_new && has_result {
            self.announce_failed(world, key, verdict.clone(), request.sent, &mut step.out);
        }
        let missing_permission = match &request.failure.class {
            Class::Forbidden(permission) => Some(permission.clone()),
            _ => None,
        };
        self.targets.set_verdict(key, TargetVerdict { verdict, missing_permission });
    }
}

/// How long every job has to wait after a failure that is no fault of one target's.
fn pause_for_all(class: &Class) -> Option<Duration> {
    match class {
        Class::Throttled(pause) => Some(*pause),
        Class::Unreachable => Some(OUTAGE_PAUSE),
        _ => None,
    }
}

/// Whether a create has failed that no GET went before. Permissions and admission are checked before the name is, so
/// the failure may be of no account.
fn may_hide_other_object(world: World<'_>, job: &Job, request: &FailedRequest<'_>) -> bool {
    let was_fetched = job.phase.attempt().is_some_and(|attempt| attempt.fetched.contains(request.target));
    request.sent.is_some_and(|sent| sent.effect == Effect::Create)
        && reason_for(&request.failure.class).is_some()
        && !was_fetched
        && !world.mirror.vouches_for(request.target)
}

fn matter_of(world: World<'_>, request: &FailedRequest<'_>) -> Matter {
    let Failure { class, is_quota, retry_after, .. } = request.failure;
    match class {
        _ if request.target.namespace().is_empty() => Matter::Platform,
        Class::Forbidden(permission) if world.setup.is_delegated(permission) => Matter::Team,
        Class::NamespaceGone => Matter::Team,
        Class::Rejected if *is_quota || retry_after.is_some() => Matter::Team,
        Class::Rejected | Class::Immutable { .. } | Class::Conflict => Matter::TeamIfRare,
        _ => Matter::Platform,
    }
}

/// None for a failure that only shows the mirror to be behind.
fn reason_for(class: &Class) -> Option<Reason> {
    match class {
        Class::Conflict | Class::NamespaceGone | Class::KindMissing => None,
        Class::Immutable { .. } => Some(Reason::Immutable),
        Class::Forbidden(_) => Some(Reason::Forbidden),
        Class::Rejected => Some(Reason::Rejected),
        Class::Unavailable | Class::Throttled(_) | Class::Unreachable => Some(Reason::Unavailable),
    }
}

/// Notes in the job what the failure has shown, and asks for whatever it puts in doubt.
fn prepare_next_try(world: World<'_>, job: &mut Job, request: &FailedRequest<'_>, out: &mut Pending) {
    let key = request.target;
    let sent_claim = request.sent.and_then(|sent| sent.claim.as_ref());
    match request.failure.class {
        Class::Conflict => {
            job.to_confirm.target = true;
            if let Some(attempt) = job.phase.attempt_mut() {
                attempt.fetched.retain(|fetched| fetched != key.host());
            }
            // It may be the source of a copy that has moved on.
            if let Some(source) = sent_claim.and_then(|claim| claim.body.source.as_ref()) {
                out.hints.push(source.key.clone());
            }
        }
        Class::NamespaceGone => out.hints.push(Key::of_namespace(key.namespace())),
        Class::KindMissing => out.relists.push(key.kind().clone()),
        // A refused rotation says nothing of whether the claim can be applied.
        Class::Immutable { .. } if request.sent.is_some_and(|sent| sent.effect == Effect::Rotate) => {}
        Class::Immutable { recreatable } => {
            job.refusal = world.mirror.get(key).zip(sent_claim).map(|(live, claim)| Refusal {
                uid: live.uid().into(),
                claim_hash: claim.body.hash.clone(),
                is_recreatable: recreatable,
            });
        }
        Class::Forbidden(_) | Class::Rejected => {}
        Class::Unavailable | Class::Throttled(_) | Class::Unreachable => {
            // The write may have happened.
            job.to_confirm.target |= request.sent.is_some();
        }
    }
}

impl FailedRequest<'_> {
    fn describe(&self) -> String {
        let tried = match self.sent.map(|sent| sent.effect) {
            None => "check",
            Some(Effect::Keep | Effect::Disown | Effect::Unpatch) => "release",
            Some(effect) => effect.into(),
        };
        let advice = match self.failure.class {
            Class::Immutable { .. } => " It is not recreated. Undo the change, or delete the object yourself.",
            _ => "",
        };
        let message = &self.failure.message;
        // A full stop would become a part of a command that is pasted.
        let stop = if message.contains("kubectl ") { "" } else { "." };
        format!("Could not {tried} {}: {}{stop}{advice}", self.target, message.trim_end_matches('.'))
    }
}
