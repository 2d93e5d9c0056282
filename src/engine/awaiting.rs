//! Whether a decision or a verdict would rest on plans that are out of date, or on events alone.

use super::{World, decision};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key};
use crate::tracking::Read;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AwaitedPlans {
    /// That of a subject which claims the target, or did.
    Claimants,
    /// A claimant has left, and another subject may yet take its place.
    Successors,
}

impl World<'_> {
    /// `former` has the claimants that the target was last written or announced for, and any that have left since.
    pub fn awaited_plans<'c>(
        &self,
        key: &Key,
        former: impl Iterator<Item = &'c Claimant> + Clone,
    ) -> Option<AwaitedPlans> {
        let unplanned = &self.plans.unplanned;
        if unplanned.is_empty() {
            return None;
        }
        let is_unplanned = |claimant: &Claimant| unplanned.contains(claimant);
        if self.claimants(key).any(is_unplanned) || former.clone().any(is_unplanned) {
            return Some(AwaitedPlans::Claimants);
        }
        let departed: Vec<&Claimant> = former.clone().filter(|former| !self.plans.is_claiming(former, key)).collect();
        if departed.is_empty() {
            return None;
        }
        // What a planner that has gone had, any other can hold.
        if departed.iter().any(|claimant| self.setup.registry.planner_of(claimant).is_none()) {
            return Some(AwaitedPlans::Successors);
        }
        // A subject may itself be a target, which is about to be claimed again.
        let keys = || departed.iter().map(|claimant| &claimant.subject).chain([key]);
        let may_claim = |planner: &str| keys().any(|key| self.may_claim(planner, key));
        // With a full list of claimants, any subject's hold counts, and no loss of one is on record for the target.
        let is_awaited = if former.count() >= MAX_CLAIMANTS {
            unplanned.planners().any(may_claim)
        } else {
            unplanned.planners_behind_loss(keys()).any(may_claim)
        };
        is_awaited.then_some(AwaitedPlans::Successors)
    }

    /// The doubted keys that a verdict rests on: the target, the subject, a rival that overrules it, and what their
    /// plans read.
    pub fn doubts_behind(&self, claimant: Option<&Claimant>, target: Option<&Key>) -> Vec<Key> {
        let rival = claimant.and_then(|claimant| self.plans.overruling(claimant)).map(|winner| &winner.claimant);
        let mut keys: Vec<&Key> = Vec::new();
        for claimant in claimant.into_iter().chain(rival) {
            for read in self.plans.reads_of(claimant) {
                match read {
                    Read::Object(key) => keys.push(key),
                    Read::Select(place, _) => {
                        keys.extend(self.mirror.doubts(&place.kind, place.namespace.as_deref()).into_iter().flatten());
                    }
                    Read::Archive(_) | Read::Unmirrored(_) => {}
                }
            }
            keys.push(&claimant.subject);
        }
        keys.into_iter().chain(target.map(Key::host)).filter(|key| self.mirror.is_doubted(key)).cloned().collect()
    }

    /// A planner that has left the config may still have claims, until its subjects are planned.
    fn may_claim(&self, name: &str, key: &Key) -> bool {
        let mut planners = self.setup.registry.planners().filter(|planner| planner.name() == name).peekable();
        planners.peek().is_none() || planners.any(|planner| decision::may_claim(planner, key))
    }
}
