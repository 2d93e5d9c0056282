//! Without write access: announces each claim as planned, and its end as withdrawn.

use std::collections::{BTreeSet, HashMap};

use super::World;
use super::announcement::EffectResult;
use super::messages::Pending;
use super::plans::{RankedClaim, Revisions};
use crate::object::{Cause, Key};
use crate::protocol::ResultType;

#[derive(Default)]
pub struct Announcer {
    announced: HashMap<Key, RankedClaim>,
    /// Targets about which nothing can be said for now.
    held: BTreeSet<Key>,
}

impl Announcer {
    pub fn of_everything(world: World<'_>, cause: &Cause, out: &mut Pending) -> Self {
        let mut announcer = Self::default();
        for winner in world.plans.winners() {
            announcer.review(world, &winner.claim.target, cause, out);
        }
        announcer
    }

    pub fn apply_changes(
        &mut self,
        world: World<'_>,
        revisions: &Revisions,
        reconfigured: bool,
        cause: &Cause,
        out: &mut Pending,
    ) {
        let held = if revisions.hold_lifted || reconfigured { std::mem::take(&mut self.held) } else { BTreeSet::new() };
        for key in revisions.targets.keys().chain(&held) {
            self.review(world, key, cause, out);
        }
    }

    fn review(&mut self, world: World<'_>, key: &Key, cause: &Cause, out: &mut Pending) {
        let former = self.announced.get(key);
        let winner = world.winner(key);
        let claimants = former.map_or(&[][..], |former| std::slice::from_ref(&former.claimant));
        if (former.is_some() || winner.is_some()) && world.is_held_for(key, claimants) {
            self.held.insert(key.clone());
            return;
        }
        self.held.remove(key);
        let (ty, ranked) = match (former, winner) {
            (Some(former), Some(winner))
                if former.claimant == winner.claimant && former.claim.body == winner.claim.body =>
            {
                return;
            }
            (_, Some(winner)) => (ResultType::Planned, winner),
            (Some(former), None) => (ResultType::Withdrawn, former),
            (None, None) => return,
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
        out.results.push(result.announce(world, cause));
        match winner {
            Some(winner) => self.announced.insert(key.clone(), winner.clone()),
            None => self.announced.remove(key),
        };
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.announced.len() + self.held.len()
    }
}
