//! Which targets are created without a GET before it: those that a new planner or a new config claims for the first time.
//!
//! A create fails if the name is taken, so the GET would confirm nothing. Any other claim may be one that somebody
//! else's object has long been in the way of, which a restart has forgotten or a forged event has taken away for a
//! moment. Neither of those may cause a write, not even one that fails.

use super::Writer;
use crate::engine::plans::Serial;
use crate::engine::{Step, World};
use crate::object::{CausedBy, Key};
use crate::planners::Adopt;

impl Writer {
    /// For a writer that starts: begins the jobs for what the planners lack that no earlier writer has had.
    pub(super) fn schedule_first_claims(&mut self, world: World<'_>, step: &Step) {
        for key in world.plans.all_targets() {
            if self.is_of_new_planner(world, key) && self.may_expect_free_name(world, key) {
                self.schedule(world, key, step);
                if let Some(job) = self.targets.job_mut(key) {
                    job.expects_free_name = true;
                }
            }
        }
    }

    /// For a target whose claims the change `serial` has revised. `is_added`: this writer has seen that change, and it
    /// has withdrawn or replaced no claim.
    pub(super) fn is_first_claim(
        &self,
        world: World<'_>,
        key: &Key,
        serial: Serial,
        is_added: bool,
        step: &Step,
    ) -> bool {
        let is_new = if serial > self.started_after {
            is_added && matches!(step.occasion.cause.caused_by.as_deref(), Some(CausedBy::Reload))
        } else {
            self.is_of_new_planner(world, key)
        };
        is_new && self.may_expect_free_name(world, key)
    }

    fn is_of_new_planner(&self, world: World<'_>, key: &Key) -> bool {
        world.claimants(key).all(|claimant| !self.planners_at_start.contains(claimant.planner.as_str()))
    }

    /// Whether nothing suggests that there is an object of that name.
    fn may_expect_free_name(&self, world: World<'_>, key: &Key) -> bool {
        key.part().is_none()
            && world.mirror.get(key).is_none()
            && self.targets.reason(key).is_none()
            && world.winner(key).is_some_and(|winner| winner.claim.policy.adopt == Adopt::Never)
    }
}
