//! What the writer would do if somebody edited or deleted an object, for those who ask before they do.

use super::{Decision, Effect, Engine};
use crate::object::{Claimant, Key, Kind, Mode, Object};
use crate::planners::Claim;
use crate::protocol::Reason;
use crate::settings::Access;

/// What becomes of a claimed target that somebody deletes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comeback {
    AsClaimed,
    WithNewValues,
    Never,
}

impl Engine {
    fn writes(&self) -> bool {
        self.access == Access::Write && !self.setup.settings.cluster.paused
    }

    /// The target's claim, unless nothing would be written for it.
    fn claim_in_force(&self, key: &Key) -> Option<&Claim> {
        let winner = self.plans.winner(key)?;
        let is_left = matches!(self.world().decide(key), Decision::Leave(Reason::Held | Reason::Protected))
            || winner.claim.policy.deferred
            || self.setup.registry.is_paused(&winner.claimant.planner);
        (self.writes() && !is_left).then_some(&winner.claim)
    }

    /// The paths that would be repaired if the target, or the patch's host, were as `edited`.
    pub fn put_back_in(&self, key: &Key, edited: &Object) -> Vec<String> {
        let Some(claim) = self.claim_in_force(key) else { return Vec::new() };
        if self.is_ours_as(claim, edited) && claim.policy.mode.keeps_content() {
            self.world().drifted_paths(claim, edited)
        } else {
            Vec::new()
        }
    }

    /// Whether the target, or the patch, is ours now and would not be if the object were as `edited`.
    pub fn is_lost_in(&self, key: &Key, edited: &Object) -> bool {
        let winner = self.plans.winner(key).filter(|_| self.world().own(key).is_some());
        winner.is_some_and(|winner| !self.is_ours_as(&winner.claim, edited))
    }

    fn is_ours_as(&self, claim: &Claim, edited: &Object) -> bool {
        let is_taken_over = edited.unmanaged && claim.target.part().is_none() && claim.policy.mode != Mode::Enforce;
        !is_taken_over && edited.marks_for(&claim.target, &self.setup.settings.instance).is_some()
    }

    pub fn comeback_of(&self, key: &Key) -> Option<Comeback> {
        let claim = self.claim_in_force(key)?;
        Some(if claim.policy.mode == Mode::Once && self.world().own(key).is_some() {
            Comeback::Never
        } else if claim.body.filling.generated.is_empty() {
            Comeback::AsClaimed
        } else {
            Comeback::WithNewValues
        })
    }

    /// The targets that only this subject, or this Rule object, claims, each with how it would be released.
    /// What is in a Namespace goes with it, and what is in the object itself with that.
    pub fn released_without(&self, gone: &Key) -> Vec<(Key, Effect)> {
        let world = self.world();
        let is_rule = gone.kind() == Kind::rule() && self.setup.registry.is_rule_object(gone.name());
        let goes = |claimant: &Claimant| claimant.subject == *gone || (is_rule && claimant.planner == gone.name());
        let mut keys: Vec<&Key> = Vec::new();
        if is_rule {
            keys.extend(self.mirror.own_keys(None).filter(|key| world.recorded(key).iter().any(goes)));
        }
        for planner in self.setup.registry.planners_for(gone.kind()) {
            keys.extend(self.plans.targets_of(&Claimant { subject: gone.clone(), planner: planner.name().into() }));
        }
        keys.sort();
        keys.dedup();
        let goes_with_it =
            |key: &Key| key.host() == gone || (gone.kind().is_namespace() && key.namespace() == gone.name());
        keys.retain(|key| !key.is_bookkeeping() && !goes_with_it(key) && world.all_claimants(key).all(goes));
        let release = |key: &Key| {
            let (_, marks) = world.own(key)?;
            // A Rule's pause goes with it.
            let is_paused = !is_rule && self.setup.registry.is_paused(&world.responsible(key)?.planner);
            (self.writes() && !is_paused).then(|| (key.clone(), world.release_effect(key, marks)))
        };
        keys.into_iter().filter_map(release).collect()
    }
}
