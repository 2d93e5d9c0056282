//! Without write access: announces each claim as planned, and its end as withdrawn.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::announcement::EffectResult;
use super::plans::{RankedClaim, Revisions};
use super::{Step, World};
use crate::object::Key;
use crate::protocol::{Announcement, ResultType};
use crate::schedule::WORK_PER_ITEM;

pub struct Announcer {
    /// What this leader has announced, or an earlier one may have.
    announced: HashMap<Key, RankedClaim>,
    /// Targets that this leader has yet to announce, whatever an earlier one has.
    owed: HashSet<Key>,
    /// Targets about which nothing can be said for now.
    held: BTreeSet<Key>,
}

impl Announcer {
    /// Takes every claim as announced.
    pub fn new(world: World<'_>) -> Self {
        let announced = world.plans.winners().map(|winner| (winner.claim.target.clone(), winner.clone())).collect();
        Self { announced, owed: HashSet::new(), held: BTreeSet::new() }
    }

    /// Has every claim announced, as a new leader does.
    pub fn owe_everything(&mut self, world: World<'_>, step: &mut Step) {
        for key in world.plans.winners().map(|winner| &winner.claim.target) {
            self.owed.insert(key.clone());
            step.out.reviews.push(key.clone());
        }
    }

    pub fn apply_changes(&mut self, revisions: &Revisions, everything: bool, step: &mut Step) {
        step.out.reviews.extend(revisions.targets.keys().cloned());
        if revisions.hold_lifted || everything {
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
        let is_owed = self.owed.remove(key);
        let (ty, ranked) = match (former, winner) {
            (Some(former), Some(winner))
                if !is_owed && former.claimant == winner.claimant && former.claim.body == winner.claim.body =>
            {
                return None;
            }
            (_, Some(winner)) => (ResultType::Planned, winner),
            (Some(former), None) => (ResultType::Withdrawn, former),
            (None, None) => return None,
        };
        let RankedClaim { claimant, claim, .. } = ranked;
        let result = EffectResult {
            ty,
            target: key,
            claimant,
            verdict: world.explain(claimant),
            claim: Some(claim),
            effect: None,
        };
        step.work.add(WORK_PER_ITEM + claim.body.size());
        let announcement = result.announce(world, &step.occasion.cause);
        match winner {
            Some(winner) => self.announced.insert(key.clone(), winner.clone()),
            None => self.announced.remove(key),
        };
        Some(announcement)
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.announced.len() + self.owed.len() + self.held.len()
    }
}
