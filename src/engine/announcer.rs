//! Without write access: announces each claim as planned, and its end as withdrawn.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::announcement::EffectResult;
use super::plans::{RankedClaim, Revisions};
use super::step::Recheck;
use super::{Step, World};
use crate::object::{Claimant, Key};
use crate::planners::{Body, Claim, ClaimPolicy};
use crate::protocol::{Announcement, ResultType};
use crate::schedule::WORK_PER_ITEM;

pub struct Announcer {
    /// What this leader has announced, or an earlier one may have.
    announced: HashMap<Key, Announced>,
    /// Targets about which nothing can be said for now.
    held: BTreeSet<Key>,
}

/// As much of a winning claim as its results say.
struct Announced {
    /// The map's key may have another API version.
    target: Key,
    claimant: Claimant,
    body: Arc<Body>,
}

impl Announced {
    fn of(RankedClaim { claimant, claim, .. }: &RankedClaim) -> Self {
        Self { target: claim.target.clone(), claimant: claimant.clone(), body: claim.body.clone() }
    }

    fn tells_of(&self, RankedClaim { claimant, claim, .. }: &RankedClaim) -> bool {
        self.claimant == *claimant && self.body == claim.body && self.target.is_same_with_version(&claim.target)
    }

    fn result(&self, world: World<'_>, ty: ResultType, step: &mut Step) -> Announcement {
        let Self { target, claimant, body } = self;
        step.work.add(WORK_PER_ITEM + body.size());
        let claim = Claim { target: target.clone(), body: body.clone(), policy: ClaimPolicy::default() };
        let result = EffectResult::new(ty, target, claimant, world.explain(claimant));
        EffectResult { claim: Some(&claim), ..result }.announce(&step.occasion.cause)
    }
}

impl Announcer {
    /// Takes every claim as announced.
    pub fn new(world: World<'_>) -> Self {
        let winners = world.plans.winners().map(|winner| (winner.claim.target.clone(), Announced::of(winner)));
        Self { announced: winners.collect(), held: BTreeSet::new() }
    }

    pub fn apply_changes(&mut self, revisions: &Revisions, recheck: Recheck<'_>, step: &mut Step) {
        step.out.reviews.extend(revisions.targets.keys().cloned());
        if revisions.hold_lifted || recheck != Recheck::Nothing {
            step.out.reviews.extend(std::mem::take(&mut self.held));
        }
    }

    pub fn review(&mut self, world: World<'_>, key: &Key, step: &mut Step) -> Option<Announcement> {
        if key.is_bookkeeping() {
            return None;
        }
        let former = self.announced.get(key);
        let winner = world.winner(key);
        let claimants = former.map_or(&[][..], |former| std::slice::from_ref(&former.claimant));
        let must_wait = || {
            world.is_held_for(key, claimants)
                || world.is_paused_for(key, claimants)
                || world.awaited_plans(key, claimants.iter()).is_some()
        };
        if (former.is_some() || winner.is_some()) && must_wait() {
            self.held.insert(key.clone());
            return None;
        }
        self.held.remove(key);
        let Some(winner) = winner else {
            return Some(self.announced.remove(key)?.result(world, ResultType::Withdrawn, step));
        };
        if former.is_some_and(|former| former.tells_of(winner)) {
            return None;
        }
        let announced = Announced::of(winner);
        let result = announced.result(world, ResultType::Planned, step);
        self.announced.insert(key.clone(), announced);
        Some(result)
    }

    /// The targets whose last result says that they are planned.
    pub fn announced(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.announced.keys()
    }

    /// Says again what was last said about the target, also if that is held for now.
    pub fn repeat_result(&self, world: World<'_>, key: &Key, step: &mut Step) {
        if let Some(announced) = self.announced.get(key) {
            let result = announced.result(world, ResultType::Planned, step);
            step.out.results.push(result);
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.announced.len() + self.held.len()
    }
}
