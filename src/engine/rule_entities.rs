//! Hands the entities that rules claim to the catalog, and knows when none can be missing from it.
//!
//! Backstage deletes what the feed stops listing. So an entity goes only when no waiting plan could claim it, and after
//! a start the catalog is incomplete until every subject has been planned.

use super::{Engine, Step};
use crate::object::Key;
use crate::planners::Planner;
use crate::protocol::entity::FormerEntity;

#[derive(Default)]
pub struct RuleEntities {
    /// All that rules claim or hold has been in the catalog at one time. From then on, the plans keep what is held.
    pub were_complete: bool,
    /// What Backstage had when this process began.
    pub in_backstage: Vec<FormerEntity>,
}

impl Engine {
    fn planners_with_entities(&self) -> impl Iterator<Item = &dyn Planner> {
        self.setup.registry.planners().filter(|planner| planner.has_entities())
    }

    pub(super) fn awaits_plans_with_entities(&self) -> bool {
        let mut waiting = self.plans.unplanned.planners();
        waiting.any(|name| self.planners_with_entities().any(|planner| planner.name() == name))
    }

    /// Whether Backstage may have entities of ours that have yet to be taken back.
    pub(super) fn awaits_former_entities(&self) -> bool {
        self.awaits_backstage() || !self.rule_entities.in_backstage.is_empty()
    }

    fn knows_subjects_with_entities(&self) -> bool {
        self.planners_with_entities().flat_map(Planner::subjects).all(|kind| self.mirror.is_settled(kind))
    }

    /// Whatever is held for lack of a listing can be taken back from Backstage. Without it, the listing is needed.
    fn can_complete_entities(&self) -> bool {
        let has_all_inputs = || {
            let mut kinds = self.planners_with_entities().flat_map(Planner::uses).filter(|spec| !spec.written);
            self.setup.registry.gap().is_none() && kinds.all(|spec| self.mirror.is_settled(&spec.kind))
        };
        let has_backstage = self.setup.settings.catalog.backstage.url.is_some();
        !self.is_behind
            && !self.awaits_backstage()
            && self.knows_subjects_with_entities()
            && (has_backstage || has_all_inputs())
            && !self.awaits_plans_with_entities()
    }

    pub(super) fn catalogue_rule_entities(&mut self, step: &mut Step) {
        if !self.rule_entities.were_complete && self.can_complete_entities() {
            let mut found = std::mem::take(&mut self.rule_entities.in_backstage);
            let worker = self.setup.for_catalog().worker_name();
            found.retain(|former| former.worker == worker);
            self.plans.recover_entities(&self.setup, &self.mirror, found);
            self.rule_entities.were_complete = true;
        }
        // These are as many as this step has planned, so they need no slice of their own.
        for key in std::mem::take(&mut self.plans.entities.changed) {
            self.hand_over(&key);
            self.describe(&key, false, step);
        }
        if self.plans.entities.lost.is_empty() || self.awaits_plans_with_entities() {
            return;
        }
        // A kind that has to be listed anew has lost its objects meanwhile.
        if !self.rule_entities.were_complete || self.knows_subjects_with_entities() {
            let lost = std::mem::take(&mut self.plans.entities.lost);
            for key in &lost {
                self.hand_over(key);
            }
            self.describe_or_postpone(lost, false, step);
        }
    }

    fn hand_over(&mut self, key: &Key) {
        let winner = self.plans.entities.winner(key);
        self.catalog.set_claim(key, winner.map(|winner| (winner.claimant.clone(), winner.claim.body.clone())));
    }
}
