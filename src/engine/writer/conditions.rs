//! When a `statusCondition` is looked at again, and when it is written. `standing` works out what it should say.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Writer;
use super::standing::targets_behind;
use crate::engine::{Decision, Effect, Step, World};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Condition, Key};
use crate::schedule::Timers;

/// Most writes and listings take less, and then the condition does not change for them.
const PASSING_DELAY: Duration = Duration::from_secs(2);
/// A condition with more targets is looked at by the clock, or each write of one would go through them all.
const MAX_TARGETS_TO_FOLLOW: usize = 16;

#[derive(Default)]
pub struct Conditions {
    /// Targets that have been looked at since the conditions of their claimants were.
    changed: BTreeSet<Key>,
    /// The same for targets with many claimants, whose conditions are looked at by the clock.
    changed_shared: BTreeSet<Key>,
    /// Each of these conditions is looked at by the first periodic check from its time on.
    reviews: Timers<Key>,
    /// When each condition is written that differs for a reason which may yet pass.
    delayed_until: HashMap<Key, Instant>,
}

impl Conditions {
    fn note_change(&mut self, world: World<'_>, target: &Key) {
        let claims = world.plans.claims_on(target);
        if claims.len() > MAX_CLAIMANTS {
            self.changed_shared.insert(target.clone());
        } else if claims.iter().any(|ranked| conditions_of(world, &ranked.claimant).next().is_some()) {
            self.changed.insert(target.clone());
        }
    }

    /// Asks for a review of the conditions of those that no longer claim the target, since those told of it.
    pub fn review_of(&mut self, world: World<'_>, former_claimants: &[Claimant], target: &Key, step: &Step) {
        for claimant in former_claimants.iter().filter(|claimant| !world.plans.is_claiming(claimant, target)) {
            for key in conditions_of(world, claimant) {
                self.reviews.set(key, step.now);
            }
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Asks for a review of each condition that the changed targets bear on.
    pub fn review_changed(&mut self, world: World<'_>, step: &mut Step) {
        let changed = std::mem::take(&mut self.changed);
        let claims = changed.iter().flat_map(|target| world.plans.claims_on(target));
        let conditions: BTreeSet<Key> =
            claims.flat_map(|ranked| conditions_of(world, &ranked.claimant)).cloned().collect();
        for key in conditions {
            if targets_behind(world, &key).nth(MAX_TARGETS_TO_FOLLOW).is_some() {
                self.reviews.set(&key, step.now);
            } else {
                step.out.reviews.push(key);
            }
        }
    }

    pub fn review_due(&mut self, step: &mut Step) {
        self.changed.append(&mut self.changed_shared);
        while let Some(key) = self.reviews.pop_due(step.now) {
            step.out.reviews.push(key);
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        let has_reviews = self.reviews.next().is_some();
        self.changed.len() + self.changed_shared.len() + usize::from(has_reviews) + self.delayed_until.len()
    }
}

/// The claims on conditions are the last of a plan.
fn conditions_of<'a>(world: World<'a>, claimant: &Claimant) -> impl Iterator<Item = &'a Key> + use<'a> {
    world.plans.targets_of(claimant).iter().rev().take_while(|key| key.condition().is_some())
}

impl Writer {
    /// Like [`World::decide`], which leaves it to this whether a claimed condition has to be written.
    pub(super) fn decide(&mut self, world: World<'_>, key: &Key, step: &mut Step) -> Decision {
        let decision = world.decide(key);
        let Some(ty) = key.condition() else {
            self.conditions.note_change(world, key);
            return decision;
        };
        self.conditions.reviews.cancel(key);
        let delayed_until = self.conditions.delayed_until.remove(key);
        let (Decision::Settled, Some(_), Some(host)) = (decision, world.winner(key), world.mirror.get(key)) else {
            return decision;
        };
        if self.unwritable.is_left_alone(world, key) {
            return Decision::Settled;
        }
        let Some(wanted) = self.wanted_condition(world, key, &mut step.work) else {
            self.conditions.delayed_until.extend(delayed_until.map(|until| (key.clone(), until)));
            self.conditions.reviews.set(key, step.now);
            return Decision::Settled;
        };
        let exists = world.own(key).is_some();
        let live = host.value();
        // A condition that is missing says no less than one that tells of something passing.
        if wanted.condition.is_in(&live, ty) || (wanted.is_passing && !exists) {
            return Decision::Settled;
        }
        // Which of several reasons comes first is not known until each target has been looked at, as after a start.
        let has_other_reason =
            !wanted.condition.is_true && Condition::find(&live, ty).is_some_and(|live| live["status"] == "False");
        if wanted.is_passing || has_other_reason {
            let until = delayed_until.unwrap_or(step.now + PASSING_DELAY);
            self.conditions.delayed_until.insert(key.clone(), until);
            if until > step.now {
                self.conditions.reviews.set(key, until);
                return Decision::Settled;
            }
        }
        Decision::Do(if exists { Effect::Update } else { Effect::Patch })
    }
}
