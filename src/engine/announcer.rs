//! Without write access: announces each claim as planned, and its end as withdrawn.

use std::collections::{BTreeSet, HashMap};

use super::announcement::EffectResult;
use super::plans::{RankedClaim, Revisions};
use super::{Step, World};
use crate::object::Key;
use crate::protocol::{Announcement, ResultType};
use crate::schedule::WORK_PER_ITEM;

pub struct Announcer {
    /// What this leader has announced, or an earlier one may have.
    announced: HashMap<Key, RankedClaim>,
    /// Targets about which nothing can be said for now.
    held: BTreeSet<Key>,
}

impl Announcer {
    /// Takes every claim as announced.
    pub fn new(world: World<'_>) -> Self {
        let announced = world.plans.winners().map(|winner| (winner.claim.target.clone(), winner.clone())).collect();
        Self { announced, held: BTreeSet::new() }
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
        let announcement = match (former, winner) {
            (Some(former), Some(winner))
                if former.claimant == winner.claimant && former.claim.body == winner.claim.body =>
            {
                return None;
            }
            (_, Some(winner)) => announce(world, ResultType::Planned, winner, step),
            (Some(former), None) => announce(world, ResultType::Withdrawn, former, step),
            (None, None) => return None,
        };
        match winner {
            Some(winner) => self.announced.insert(key.clone(), winner.clone()),
            None => self.announced.remove(key),
        };
        Some(announcement)
    }

    /// The targets whose last result says that they are planned.
    pub fn announced(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.announced.keys()
    }

    /// Says again what was last said about the target, also if that is held for now.
    pub fn repeat_result(&self, world: World<'_>, key: &Key, step: &mut Step) {
        if let Some(announced) = self.announced.get(key) {
            let result = announce(world, ResultType::Planned, announced, step);
            step.out.results.push(result);
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.announced.len() + self.held.len()
    }
}

fn announce(world: World<'_>, ty: ResultType, ranked: &RankedClaim, step: &mut Step) -> Announcement {
    let RankedClaim { claimant, claim, .. } = ranked;
    step.work.add(WORK_PER_ITEM + claim.body.size());
    let result = EffectResult::new(ty, &claim.target, claimant, world.explain(claimant));
    EffectResult { claim: Some(claim), ..result }.announce(&step.occasion.cause)
}
