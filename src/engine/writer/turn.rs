//! A job's turn: confirm what rests on events alone, then write with preconditions.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Job, Sent, Streak, Writer};
use crate::engine::step::Purpose;
use crate::engine::{Decision, Effect, Step, World};
use crate::object::{Claimant, Key, Kind, Marks, OnRelease, Scope, Selector};
use crate::planners::Claim;
use crate::protocol::{Call, Reason, Verdict};
use crate::schedule::{Lane, backoff};
use crate::tracking::{Place, Read};

pub const MAX_BACKOFF: Duration = Duration::from_mins(2);
/// This many writes of one claim in a row make a fight.
const FIGHT: u32 = 5;
/// How many of our own writes in a row may each call for another.
const MAX_DEPTH: u32 = 16;
const MAX_REFETCHES: u32 = 3;

enum Doubt {
    Fetch(Key),
    /// What is unconfirmed cannot be fetched one by one.
    Relist(Kind),
}

impl Streak {
    /// How long after the last write the next one has to wait.
    fn pause(&self) -> Duration {
        if self.count < FIGHT { Duration::ZERO } else { backoff(self.count - FIGHT + 3, MAX_BACKOFF) }
    }

    /// After this long without a write, the streak is over.
    pub fn patience(&self) -> Duration {
        self.pause() + Duration::from_secs(30)
    }
}

impl Writer {
    /// The target has been taken from the queue. Either a request goes out, or the turn ends here.
    pub(super) fn take_turn(&mut self, world: World<'_>, key: &Key, step: &mut Step) {
        let decision = self.decide(world, key);
        let refusal = self.refusal(world, key, decision);
        let deletes = decision == Decision::Do(Effect::Delete) || refusal == Some(true);
        let Some(job) = self.jobs.get_mut(key) else { return self.queue.finish(key) };
        job.doomed_at = job.doomed_at.or(Some(world.mirror.clock())).filter(|_| deletes);
        match first_doubt(world, key, job, decision, deletes) {
            Some(Doubt::Fetch(doubted)) if job.refetches <= MAX_REFETCHES => {
                job.refetches += u32::from(job.fetched.contains(&doubted));
                let waiting = self.confirming.entry(doubted.clone()).or_default();
                if waiting.is_empty() {
                    step.out.calls.push((Purpose::Confirm(doubted.clone(), self.term), Call::Get(doubted)));
                }
                return waiting.push(key.clone());
            }
            Some(doubt) => {
                if let Doubt::Relist(kind) = doubt {
                    step.out.relists.push(kind);
                }
                return self.put_off(key, step.now + Duration::from_secs(1));
            }
            None => (job.probe, job.reprieved, job.doomed_at) = (false, false, None),
        }
        self.note_deletion(world, key, decision);
        let Decision::Do(effect) = decision else {
            self.queue.finish(key);
            return self.conclude(world, key, decision, step);
        };
        if self.jobs.get(key).is_some_and(|job| job.depth > MAX_DEPTH) {
            let message = format!(
                "Each write to {key} changes what it should be, so it is left as it is. A rule is looking up its own output."
            );
            self.stand(key, Verdict::new(Reason::Loop, message), None, step);
            return self.queue.finish(key);
        }
        if refusal == Some(false) {
            // Asking again would get the same answer. A new claim or a new object gives the job another turn.
            return self.queue.finish(key);
        }
        if let Some(until) = self.reason_to_wait(world, key, effect, step) {
            return self.put_off(key, until);
        }
        if deletes && !self.brake.admit(key, world.setup.settings.cluster.max_deletes, step.now) {
            let message = format!(
                "Deleting {key} is held, because more than cluster.maxDeletes namespaces are affected. The worker's log says how to approve it."
            );
            self.stand(key, Verdict::new(Reason::DeletionHeld, message), None, step);
            self.jobs.entry(key.clone()).and_modify(Job::begin_anew);
            // A hold that has just begun is recorded and logged without delay.
            let latched = self.brake.latched();
            if !latched.is_subset(&self.record.state().braked) {
                self.record.set_braked(latched);
                self.housekeeping_at = step.now;
            }
            return self.queue.finish(key);
        }
        // The kind is recorded first, so that no target can exist that a later config would not look for.
        if self.record.add_kind(key.kind()) {
            self.queue.finish(key);
            return self.queue.push(key, Lane::Continuing);
        }
        self.write(world, key, effect, deletes, step);
    }

    /// Ends the turn, and the attempt: what was confirmed will be old by the next.
    pub(super) fn put_off(&mut self, key: &Key, until: Instant) {
        self.jobs.entry(key.clone()).and_modify(Job::begin_anew);
        self.queue.finish(key);
        self.retries.set(key, until);
    }

    fn reason_to_wait(&mut self, world: World<'_>, key: &Key, effect: Effect, step: &mut Step) -> Option<Instant> {
        if effect == Effect::Create
            && let Some(until) = self.spared.get(key).copied().flatten().filter(|until| *until > step.now)
        {
            let message = format!("{key} was taken over and then deleted. It is not recreated for five minutes.");
            self.stand(key, Verdict::new(Reason::Unmanaged, message), None, step);
            return Some(until);
        }
        let streak = self.streaks.get(key).filter(|streak| streak.hash == super::hash_of(world, key))?;
        let until = Some(streak.last + streak.pause()).filter(|until| *until > step.now)?;
        let message = format!(
            "Something else keeps changing or deleting {key}, so repairs now wait up to two minutes. \
             Stop the other writer, or annotate the object chandler.dev/unmanaged=true."
        );
        self.stand(key, Verdict::new(Reason::Fight, message), None, step);
        Some(until)
    }

    pub(super) fn is_fighting(&self, key: &Key) -> bool {
        self.streaks.get(key).is_some_and(|streak| streak.count >= FIGHT)
            && self.standings.get(key).is_some_and(|standing| standing.verdict.reason == Reason::Fight)
    }

    fn write(&mut self, world: World<'_>, key: &Key, effect: Effect, deletes: bool, step: &mut Step) {
        let claim = world.winner(key).map(|stake| &stake.claim);
        let own = world.own(key);
        let call = match (effect, own, claim) {
            (_, Some((object, _)), _) if deletes => Call::Delete(object.clone()),
            (Effect::Keep | Effect::Disown, Some((object, _)), _) => Call::Unmark(object.clone()),
            (_, _, Some(claim)) => {
                // What is kept on release is taken to hold data.
                let disposable = !key.kind().holds_data() && claim.policy.on_release == OnRelease::Delete;
                Call::Apply {
                    target: claim.target.clone(),
                    body: body(world, claim),
                    may_recreate: own.is_some() && disposable,
                    source: claim.body.source.clone(),
                }
            }
            _ => return self.queue.finish(key),
        };
        let sent = Sent {
            effect: if deletes { Effect::Delete } else { effect },
            claimant: world.responsible(key).cloned(),
            claim: claim.cloned(),
            id: own
                .map(|(object, marks)| format!("{}-{}", object.uid(), marks.writes.wrapping_add(1)))
                .unwrap_or_default(),
        };
        self.jobs.entry(key.clone()).or_default().sent = Some(sent);
        self.rate.spend(step.now, world.setup.settings.cluster.writes_per_second);
        step.out.calls.push((Purpose::Write(key.clone(), self.term), call));
    }
}

impl Job {
    pub(super) fn begin_anew(&mut self) {
        self.fetched.clear();
        self.refetches = 0;
    }
}

/// The first thing that the decision rests on and that the API server has not confirmed.
fn first_doubt(world: World<'_>, key: &Key, job: &Job, decision: Decision, deletes: bool) -> Option<Doubt> {
    let mirror = world.mirror;
    // A lost event leaves no doubt behind, so before a deletion the mirror's word is not enough.
    let check = |key: &Key, insist: bool| {
        let unvouched = (insist || !mirror.vouches_for(key)) && !job.fetched.contains(key);
        (mirror.spec(key.kind()).is_some() && (mirror.is_doubted(key) || unvouched)).then(|| Doubt::Fetch(key.clone()))
    };
    let check_read = |read: &Read| match read {
        Read::Object(key) => check(key, deletes),
        // Its digest vouches for it.
        Read::Archive(_) => None,
        Read::Unmirrored(_) => None,
        Read::Select(place, _) if job.doomed_at.is_some_and(|stamp| !mirror.is_listed_since(&place.kind, stamp)) => {
            Some(Doubt::Relist(place.kind.clone()))
        }
        Read::Select(place, _) => match mirror.doubts(&place.kind, place.namespace.as_deref()) {
            Some(mut doubts) => doubts.next().cloned().map(Doubt::Fetch),
            None => Some(Doubt::Relist(place.kind.clone())),
        },
    };
    let rests_on_plans = job.reprieved || matches!(decision, Decision::Do(effect) if effect != Effect::Disown);
    let (heirs, searches) = if rests_on_plans { successors(world, key) } else { Default::default() };
    let claimants = world.claimants(key).chain(world.recorded(key)).chain(&job.former).filter(|_| rests_on_plans);
    let mut planned = claimants.chain(&heirs).filter(|claimant| world.setup.registry.planner_of(claimant).is_some());
    planned
        .find_map(|claimant| {
            let reaches = !key.home().is_empty() && key.home() != claimant.subject.home();
            check(&claimant.subject, deletes)
                .or_else(|| world.plans.reads_of(claimant).iter().find_map(check_read))
                .or_else(|| check(&Key::of_namespace(key.home()), deletes).filter(|_| reaches))
        })
        .or_else(|| searches.iter().find_map(check_read))
        .or_else(|| check(key, job.probe))
}

/// When a recorded claimant's planner has left the config, others can hold the target in its place: any planner of the
/// same subject, and a rule of the same name for any of its subjects. That none does has to be confirmed too.
fn successors(world: World<'_>, key: &Key) -> (Vec<Claimant>, Vec<Read>) {
    let (mut heirs, mut searches) = (Vec::new(), Vec::new());
    for gone in world.recorded(key).iter().filter(|claimant| world.setup.registry.planner_of(claimant).is_none()) {
        let planners = world.setup.registry.planners_for(gone.subject.kind());
        heirs
            .extend(planners.map(|planner| Claimant { subject: gone.subject.clone(), planner: planner.name().into() }));
        if let Some(rule) = world.namesake(gone) {
            let read = rule.uses().into_iter().filter(|spec| spec.scope == Scope::Everything).map(|spec| spec.kind);
            let search = |kind| Read::Select(Place { kind, namespace: None }, Selector::default());
            searches.extend(read.chain([Kind::namespace().clone()]).map(search));
        }
    }
    (heirs, searches)
}

/// The claim, with marks and preconditions.
fn body(world: World<'_>, claim: &Claim) -> Value {
    let (key, mut body) = (&claim.target, claim.object());
    let live = world.mirror.get(key);
    let writes = match (world.own(key), live) {
        (Some((_, marks)), _) => marks.writes.wrapping_add(1),
        // An adopted object may have been ours before, and result ids must not repeat.
        (None, Some(object)) => object.version_text().parse().unwrap_or(1),
        (None, None) => 1,
    };
    let marks = Marks {
        instance: world.setup.settings.instance.as_str().into(),
        hash: claim.body.hash.clone(),
        writes,
        on_release: claim.policy.on_release,
        claimants: world.claimants(key).cloned().collect(),
    };
    marks.write(key, &mut body);
    // No object has version 1, so with it an apply creates or fails, and never adopts.
    body["metadata"]["resourceVersion"] = live.map_or("1", |object| object.version_text()).into();
    if let Some(object) = live {
        body["metadata"]["uid"] = object.uid().into();
    }
    body
}
