//! What the writer does with the API server's replies. The mirror has them already.

use std::time::Duration;

use super::turn::MAX_BACKOFF;
use super::{Job, Sent, Streak, Writer, appearance, hash_of};
use crate::engine::announcement::EffectResult;
use crate::engine::step::Purpose;
use crate::engine::{Decision, Effect, Step, World};
use crate::object::{Key, Object};
use crate::protocol::{Class, Failure, Reason, Reply, Report, ResultType, Verdict};
use crate::schedule::{Lane, backoff};

/// While the API server is away, everything waits this long between tries.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

impl Writer {
    pub(in crate::engine) fn take_reply(&mut self, world: World<'_>, purpose: Purpose, reply: Reply, step: &mut Step) {
        let (object, failure) = match reply {
            Reply::Object(object) => (object, None),
            Reply::Failed(failure) => (None, Some(failure)),
            _ => (None, None),
        };
        match purpose {
            Purpose::Confirm(key, term) if term == self.term => {
                for target in self.confirming.remove(&key).unwrap_or_default() {
                    match &failure {
                        Some(failure) => self.fail(world, &target, failure, target == key, step),
                        None => self.go_on(world, &target, Some(&key), step),
                    }
                }
            }
            Purpose::Write(key, term) if term == self.term => match &failure {
                Some(failure) => self.fail(world, &key, failure, true, step),
                None => self.succeed(world, &key, object.as_deref(), step),
            },
            Purpose::Notice(term) if term == self.term => self.notices.take_reply(failure, step.now, &mut step.out),
            Purpose::SaveState(term) if term == self.term => self.record.take_reply(failure, step.now, &mut step.out),
            _ => {}
        }
    }

    /// The attempt continues at once.
    fn go_on(&mut self, world: World<'_>, key: &Key, fetched: Option<&Key>, step: &mut Step) {
        if let Some(job) = self.jobs.get_mut(key) {
            job.fetched.extend(fetched.filter(|fetched| !job.fetched.contains(fetched)).cloned());
        }
        self.queue.finish(key);
        self.review(world, key, step);
        if self.jobs.contains_key(key) {
            self.queue.push(key, Lane::Continuing);
        }
    }

    fn succeed(&mut self, world: World<'_>, key: &Key, object: Option<&Object>, step: &mut Step) {
        self.queue.finish(key);
        let Some(Job { sent: Some(sent), cause, depth, .. }) = self.jobs.remove(key) else { return };
        self.echo = depth + 1;
        let planner = sent.claimant.as_ref().map(|claimant| claimant.planner.to_string()).unwrap_or_default();
        let (effect, target) = (sent.effect.into(), key.clone());
        step.out.reports.push(Report::Wrote { effect, target, planner, cause: cause.clone() });
        match (&sent.claim, sent.effect, object) {
            // The first half of a recreation. The second will be announced.
            (Some(_), Effect::Delete, _) => self.ledger.forget(key),
            (_, Effect::Delete | Effect::Keep | Effect::Disown, _) => {
                self.ledger.released(world, key, &sent, &cause, &mut step.out)
            }
            (Some(claim), _, Some(object)) => {
                self.ledger.applied(world, object, &sent, &cause, &mut step.out);
                let count = self
                    .streaks
                    .get(key)
                    .filter(|streak| streak.hash == claim.body.hash)
                    .map_or(0, |streak| streak.count);
                // New claimants are no fight, however fast they come.
                let count = if sent.effect == Effect::Update && self.is_as_sent(world, key) { 0 } else { count + 1 };
                self.streaks.insert(key.clone(), Streak { hash: claim.body.hash.clone(), count, last: step.now });
                self.accepted.remove(key);
                if world.mirror.get(key).is_some_and(|held| held.version == object.version)
                    && world.decide(key) == Decision::Do(Effect::Repair)
                {
                    self.accepted.extend(appearance(world, key).map(|appearance| (key.clone(), appearance)));
                }
            }
            _ => {}
        }
        (step.cause, step.lane) = (cause, Lane::Fresh);
        self.review(world, key, step);
        self.jobs.entry(key.clone()).and_modify(|job| job.depth = depth);
    }

    /// False if admission changed our marks, in which case every write would call for another.
    fn is_as_sent(&self, world: World<'_>, key: &Key) -> bool {
        world.decide(key) != Decision::Do(Effect::Update)
    }

    /// `of_target`: the request was for the target itself, and not for something that its plan read.
    fn fail(&mut self, world: World<'_>, key: &Key, failure: &Failure, of_target: bool, step: &mut Step) {
        let Some(job) = self.jobs.get_mut(key) else { return self.queue.finish(key) };
        let sent = job.sent.take();
        if let Class::Throttled(_) | Class::Unreachable = failure.class {
            // No fault of this target's, and the same for all.
            let pause = if let Class::Throttled(pause) = failure.class { pause } else { OUTAGE_PAUSE };
            self.rate.pause_until(step.now + pause);
            self.put_off(key, step.now);
            return;
        }
        job.failures += 1;
        job.failed_hash = hash_of(world, key);
        let (failures, mut permission) = (job.failures, None);
        let reason = match &failure.class {
            Class::Conflict => {
                job.probe = true;
                job.fetched.retain(|fetched| fetched != key);
                // It may be the source of a copy that has moved on.
                step.out.hints.extend(
                    sent.iter().filter_map(|sent| Some(sent.claim.as_ref()?.body.source.as_ref()?.key.clone())),
                );
                if failures <= 2 {
                    return self.go_on(world, key, None, step);
                }
                None
            }
            Class::NamespaceGone => {
                step.out.hints.push(Key::of_namespace(key.namespace()));
                None
            }
            Class::KindMissing => {
                step.out.relists.push(key.kind().clone());
                None
            }
            Class::Immutable { recreatable } => {
                let refused = world.mirror.get(key).zip(sent.as_ref().and_then(|sent| sent.claim.as_ref()));
                job.immutable = refused.map(|(live, claim)| (live.uid().into(), claim.body.hash.clone(), *recreatable));
                if *recreatable && failures <= 2 {
                    return self.go_on(world, key, None, step);
                }
                Some(Reason::Immutable)
            }
            Class::Forbidden(missing) => {
                permission = Some(missing.clone());
                Some(Reason::Forbidden)
            }
            Class::Rejected => Some(Reason::Rejected),
            Class::Unavailable | Class::Throttled(_) | Class::Unreachable => {
                // The write may have happened.
                job.probe |= sent.is_some();
                Some(Reason::Unavailable)
            }
        };
        let cause = job.cause.clone();
        self.put_off(key, step.now + backoff(failures, MAX_BACKOFF));
        if let Some(reason) = reason {
            let verdict = Verdict::new(reason, describe(key, sent.as_ref(), failure));
            // A failed confirmation has no result, because the plan that asked for it may be forged.
            let counts = sent.is_some() || (of_target && reason == Reason::Forbidden);
            // A new claim that fails like the last one is news all the same.
            if failures == 1 {
                self.standings.remove(key);
            }
            if self.stand(key, verdict.clone(), permission, step)
                && let Some(claimant) = world.responsible(key).filter(|_| counts)
            {
                let (claim, effect) =
                    (world.winner(key).map(|stake| &stake.claim), sent.map(|sent| sent.effect.into()));
                let result = EffectResult { ty: ResultType::Failed, target: key, claimant, verdict, claim, effect };
                step.out.results.push(result.announce(world, &cause));
                self.ledger.failed(key, claimant);
            }
        }
        self.review(world, key, step);
    }
}

fn describe(key: &Key, sent: Option<&Sent>, failure: &Failure) -> String {
    let tried = match sent.map(|sent| sent.effect) {
        None => "check",
        Some(Effect::Keep | Effect::Disown) => "release",
        Some(effect) => effect.into(),
    };
    let advice = match failure.class {
        Class::Immutable { .. } => " It is not recreated. Undo the change, or delete the object yourself.",
        _ => "",
    };
    // A full stop would become a part of a command that is pasted.
    let stop = if failure.message.contains("kubectl ") { "" } else { "." };
    format!("Could not {tried} {key}: {}{stop}{advice}", failure.message.trim_end_matches('.'))
}
