//! What `statusCondition` says about a subject: true once every target of every planner that names the condition is
//! as claimed, and otherwise the first reason why not.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::Writer;
use crate::engine::{Decision, Effect, Step, World};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Condition, Key, Part};
use crate::protocol::{Reason, Verdict};

/// The reason while writes are under way.
const PENDING: &str = "Pending";
/// Most writes take less, and then the condition does not change for them.
const PENDING_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Conditions {
    /// Targets that have been looked at since the conditions of their claimants were.
    changed: BTreeSet<Key>,
    /// The same for targets with many claimants, whose conditions are looked at only by the clock.
    changed_shared: BTreeSet<Key>,
    /// When each condition that says something else is to say that writes are under way.
    pending_at: BTreeMap<Key, Instant>,
}

impl Conditions {
    pub fn note_change(&mut self, world: World<'_>, target: &Key) {
        let claims = world.plans.claims_on(target);
        let has_condition = |planner: &str| world.setup.registry.status_condition(planner).is_some();
        if target.condition().is_some() {
            return;
        }
        if claims.len() > MAX_CLAIMANTS {
            self.changed_shared.insert(target.clone());
        } else if claims.iter().any(|ranked| has_condition(&ranked.claimant.planner)) {
            self.changed.insert(target.clone());
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Asks for a review of each condition that the changed targets bear on.
    pub fn review_changed(&mut self, world: World<'_>, step: &mut Step) {
        let changed = std::mem::take(&mut self.changed);
        let claims = changed.iter().flat_map(|target| world.plans.claims_on(target));
        let conditions: BTreeSet<Key> = claims.filter_map(|ranked| condition_of(world, &ranked.claimant)).collect();
        step.out.reviews.extend(conditions);
    }

    pub fn review_due(&mut self, step: &mut Step) {
        self.changed.append(&mut self.changed_shared);
        let is_newly_due = |at: &Instant| (*at..*at + PENDING_DELAY).contains(&step.now);
        step.out.reviews.extend(self.pending_at.iter().filter(|(_, at)| is_newly_due(at)).map(|(key, _)| key.clone()));
    }
}

fn condition_of(world: World<'_>, claimant: &Claimant) -> Option<Key> {
    let ty = world.setup.registry.status_condition(&claimant.planner)?;
    Some(claimant.subject.with_part(Part::Condition(ty.into())))
}

/// The targets that a condition tells of.
pub fn targets_behind<'a>(world: World<'a>, key: &Key) -> impl Iterator<Item = &'a Key> + use<'a> {
    world.claimants(key).flat_map(|claimant| world.plans.targets_of(claimant)).filter(|key| key.condition().is_none())
}

/// Whether a target that is left alone for this reason is as its rule means it to be.
fn is_as_meant(reason: Reason) -> bool {
    matches!(reason, Reason::Satisfied | Reason::RanOnce | Reason::Unmanaged)
}

impl Writer {
    /// Like [`World::decide`], which leaves it to this whether a claimed condition has to be written.
    pub(super) fn decide(&mut self, world: World<'_>, key: &Key, now: Instant) -> Decision {
        self.conditions.note_change(world, key);
        let decision = world.decide(key);
        let Some(ty) = key.condition() else { return decision };
        let pending_at = self.conditions.pending_at.remove(key).unwrap_or(now + PENDING_DELAY);
        let (Decision::Settled, Some(_), Some(host)) = (decision, world.winner(key), world.mirror.get(key)) else {
            return decision;
        };
        if world.claimants(key).any(|claimant| world.setup.registry.is_paused(&claimant.planner)) {
            return Decision::Leave(Reason::Paused);
        }
        let wanted = self.wanted_condition(world, key);
        let exists = world.own(key).is_some();
        // A condition that is missing says no less than one that is pending.
        if wanted.is_in(&host.value(), ty) || (wanted.reason == PENDING && !exists) {
            return Decision::Settled;
        }
        if wanted.reason == PENDING {
            self.conditions.pending_at.insert(key.clone(), pending_at);
            if pending_at > now {
                return Decision::Settled;
            }
        }
        Decision::Do(if exists { Effect::Update } else { Effect::Patch })
    }

    pub(super) fn wanted_condition(&self, world: World<'_>, key: &Key) -> Condition {
        let planners: Vec<&str> = world.claimants(key).map(|claimant| claimant.planner.as_str()).collect();
        let condition = |is_true, reason, sentence: &str| {
            Condition::new(is_true, reason, sentence, &world.setup.settings.instance, &planners)
        };
        let of_subject = world.claimants(key).find_map(|claimant| match world.plans.reason(claimant)? {
            Reason::Selected => None,
            // Its own sentence names the other subject, which whoever reads this one may not be allowed to see.
            Reason::Overruled => {
                Some(Verdict::new(Reason::Overruled, "Another subject wants one of its targets differently."))
            }
            _ => Some(world.explain(claimant)),
        });
        let mut of_targets = targets_behind(world, key).filter_map(|target| self.targets.verdict(target));
        let unmet = of_subject.or_else(|| of_targets.find(|verdict| !is_as_meant(verdict.reason)).cloned());
        if let Some(Verdict { reason, message }) = unmet {
            return condition(false, reason.into(), &message);
        }
        let is_done = |target: &Key| match world.decide(target) {
            Decision::Settled => true,
            Decision::Leave(reason) => is_as_meant(reason),
            Decision::Do(_) => false,
        };
        // Looking for a job costs far less than deciding. A target that waits for its review has none yet.
        let has_job = targets_behind(world, key).any(|target| self.targets.job(target).is_some());
        if !has_job && targets_behind(world, key).all(is_done) {
            condition(true, "Applied", "Every target is as claimed.")
        } else {
            condition(false, PENDING, "Targets are being written.")
        }
    }
}
