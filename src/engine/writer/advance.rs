//! Takes a job that the queue has given out to its next phase: it confirms what rests on events alone, and then
//! writes with preconditions, unless something makes it wait or stop.

use std::time::{Duration, Instant};

use super::Writer;
use super::doubts::{Doubt, doubt_behind_condition, first_doubt};
use super::job::{Phase, Sent, ToConfirm};
use super::results::release_id;
use super::review::{claim_hash, drift_digest};
use super::targets::Takeover;
use crate::engine::messages::Purpose;
use crate::engine::{Decision, Effect, Step, World};
use crate::object::{Key, Mode};
use crate::protocol::{Reason, Verdict};
use crate::schedule::{Lane, Passage, WORK_PER_ITEM};

/// How many of our own writes in a row may each call for another.
const MAX_DEPTH: u32 = 16;
const MAX_REFETCHES: u32 = 3;
/// How long a job waits when a GET cannot settle its doubt.
const DOUBT_PAUSE: Duration = Duration::from_secs(1);
const HOST_PAUSE: Duration = Duration::from_millis(50);

/// Why a write may not go yet, and when it may.
struct Delay {
    verdict: Verdict,
    until: Instant,
}

impl Writer {
    pub(super) fn advance(&mut self, world: World<'_>, key: &Key, term: u64, step: &mut Step) {
        if self.targets.job(key).is_none() {
            // The job ended while it was queued.
            self.queue.finish(key);
            return;
        }
        if self.awaited_plans(world, key).is_some() {
            self.wait_for_plans(key);
            return;
        }
        step.work.add(WORK_PER_ITEM + world.size_of(key));
        let decision = self.decide(world, key, step);
        let deletes = self.would_delete(world, key, decision);
        let behind_condition = doubt_behind_condition(world, key, &self.targets, decision);
        let others = self.other_claimants_behind(world, key);
        let Some(job) = self.targets.job_mut(key) else { return };
        if deletes {
            job.to_confirm.delete_decided_at.get_or_insert(world.mirror.clock());
        } else {
            job.to_confirm.delete_decided_at = None;
        }
        let refetches = job.phase.attempt().map_or(0, |attempt| attempt.refetches);
        match first_doubt(world, key, job, &others, decision, deletes).or(behind_condition) {
            Some(Doubt::Fetch(doubted)) if refetches <= MAX_REFETCHES => {
                self.begin_confirming(key, doubted, term, step);
            }
            Some(Doubt::Fetch(_)) => self.wait_to_retry(key, step.now + DOUBT_PAUSE),
            Some(Doubt::FetchAll(doubted)) => {
                step.out.hints.extend(doubted);
                self.wait_to_retry(key, step.now + DOUBT_PAUSE);
            }
            Some(Doubt::Relist(kind)) => {
                step.out.relists.push(kind);
                self.wait_to_retry(key, step.now + DOUBT_PAUSE);
            }
            None => {
                job.to_confirm = ToConfirm::default();
                self.act_on_confirmed(world, key, decision, term, step);
            }
        }
    }

    /// Carries out a decision that the API server has confirmed, or says why not.
    fn act_on_confirmed(&mut self, world: World<'_>, key: &Key, decision: Decision, term: u64, step: &mut Step) {
        if !self.keep_in_brake(world, key, decision) {
            self.brake.forget(key);
        }
        let Decision::Do(effect) = decision else {
            self.queue.finish(key);
            self.conclude(world, key, decision, step);
            return;
        };
        let deletes = self.would_delete(world, key, decision);
        let max_deletes = world.setup.settings.cluster.max_deletes;
        if self.targets.job(key).is_some_and(|job| job.depth > MAX_DEPTH) {
            self.give_verdict(key, loop_verdict(key), step);
            self.stop(key);
        } else if self.refusal(world, key, decision).is_some_and(|refusal| !refusal.is_recreatable) {
            // Asking again would get the same answer.
            self.stop(key);
        } else if let Some(verdict) = self.verdict_on_lasting_drift(world, key, effect) {
            if self.targets.reason(key) != Some(verdict.reason) {
                self.announce_failed(world, key, verdict.clone(), None, &mut step.out);
            }
            self.give_verdict(key, verdict, step);
            self.stop(key);
        } else if let Some(delay) = self.delay(world, key, effect, step.now) {
            self.give_verdict(key, delay.verdict, step);
            self.wait_to_retry(key, delay.until);
        } else if self.is_host_being_written(world, key) {
            self.wait_to_retry(key, step.now + HOST_PAUSE);
        } else if deletes
            && world.setup.settings.is_member
            && let passage @ (Passage::Awaited | Passage::Held) = self.brake.ask_fleet(key)
        {
            if passage == Passage::Held {
                self.give_verdict(key, held_by_fleet_verdict(key), step);
            }
            self.wait_for_brake(key);
        } else if deletes && !self.brake.admit(key, max_deletes, step.now) {
            self.give_verdict(key, deletion_held_verdict(key), step);
            self.wait_for_brake(key);
            self.save_new_holds(step.now);
        } else if self.state.add_kind_of(key) {
            // The kind is saved first, so that no target can exist that a later config would not look for.
            self.queue.finish(key);
            self.enqueue(key, Lane::Continuing);
        } else {
            let effect = if deletes && key.part().is_none() { Effect::Delete } else { effect };
            self.write(world, key, effect, term, step);
        }
    }

    /// Of two writes to parts of one object, the second would only fail its precondition.
    fn is_host_being_written(&self, world: World<'_>, key: &Key) -> bool {
        let mut jobs = world.parts_of(key.host()).filter_map(|part| self.targets.job(part));
        jobs.any(|job| matches!(job.phase, Phase::Writing(..)))
    }

    /// None unless the target is as our own last write left it, and still differs from its claim.
    fn verdict_on_lasting_drift(&self, world: World<'_>, key: &Key, effect: Effect) -> Option<Verdict> {
        if effect != Effect::Repair || Some(self.targets.lasting_drift(key)?) != drift_digest(world, key).as_deref() {
            return None;
        }
        let paths = world.drifted_paths(&world.winner(key)?.claim, world.mirror.get(key)?);
        let message = format!(
            "The API server took the write to {key}, and did not keep {} as claimed. \
             An admission webhook may be changing it.",
            paths.first()?
        );
        Some(Verdict::new(Reason::Rejected, message))
    }

    fn delay(&self, world: World<'_>, key: &Key, effect: Effect, now: Instant) -> Option<Delay> {
        if effect == Effect::Create
            && let Some(Takeover::Deleted { recreate_at }) = self.targets.takeover(key)
            && recreate_at > now
        {
            return Some(Delay { verdict: takeover_verdict(key), until: recreate_at });
        }
        let streak = self.targets.streak(key)?;
        let until = streak.next_write_at();
        if until > now && streak.claim_hash == claim_hash(world, key) {
            return Some(Delay { verdict: fight_verdict(world, key), until });
        }
        None
    }

    /// Has a hold of the brake that has just begun saved and logged without delay.
    fn save_new_holds(&mut self, now: Instant) {
        let latched = self.brake.latched();
        if !latched.is_subset(&self.state.wanted().braked) {
            self.state.set_braked(latched);
            self.next_check_at = now;
        }
    }

    fn write(&mut self, world: World<'_>, key: &Key, effect: Effect, term: u64, step: &mut Step) {
        let Some(call) = self.call_for(world, key, effect, &mut step.work) else {
            self.stop(key);
            return;
        };
        let claimant = world.responsible(key);
        let subject = claimant.and_then(|claimant| world.mirror.get(&claimant.subject));
        let sent = Sent {
            effect,
            claimant: claimant.cloned(),
            subject_uid: subject.map(|subject| subject.uid().into()).unwrap_or_default(),
            claim: world.winner(key).map(|winner| winner.claim.clone()),
            release_id: release_id(world, key),
            drift: if effect == Effect::Repair { world.drift_of(key) } else { Vec::new() },
        };
        self.begin_writing(key, sent);
        self.rate.spend(step.now, world.setup.settings.cluster.writes_per_second);
        step.out.calls.push((Purpose::Write(key.clone(), term), call));
    }
}

fn loop_verdict(key: &Key) -> Verdict {
    let message = format!(
        "Each write to {key} changes what it should be, so it is left as it is. \
         A rule is reading its own output, or undoing another's."
    );
    Verdict::new(Reason::Loop, message)
}

fn deletion_held_verdict(key: &Key) -> Verdict {
    let message = format!(
        "Deleting {key} is held, because more than cluster.maxDeletes namespaces are affected. \
         The worker's log says how to approve it."
    );
    Verdict::new(Reason::DeletionHeld, message)
}

fn held_by_fleet_verdict(key: &Key) -> Verdict {
    let message = format!(
        "Deleting {key} is held, because more than fleet.maxDeletes clusters are affected. \
         The hub's log says how to approve it."
    );
    Verdict::new(Reason::DeletionHeld, message)
}

fn takeover_verdict(key: &Key) -> Verdict {
    let message = format!("{key} was taken over and then deleted. It is not recreated for five minutes.");
    Verdict::new(Reason::Unmanaged, message)
}

fn fight_verdict(world: World<'_>, key: &Key) -> Verdict {
    let is_enforced = world.winner(key).is_some_and(|winner| winner.claim.policy.mode == Mode::Enforce);
    let way_out = if key.part().is_some() {
        "take the field out of the rule"
    } else if is_enforced {
        "use mode: repair"
    } else {
        "annotate the object chandler.dev/unmanaged=true"
    };
    let message = format!(
        "Something else keeps changing or deleting {key}, so repairs now wait up to two minutes. \
         Stop the other writer, or {way_out}."
    );
    Verdict::new(Reason::Fight, message)
}
