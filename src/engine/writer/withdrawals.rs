//! Confirms the end of a claim on a target that may itself be a subject.
//!
//! What was made for a missing subject is held while that subject is claimed, so its release rests on the end of that
//! claim. An event may be all that has ended it, and may come long before the subject goes. So the subject's own job
//! lasts until the withdrawal is confirmed, and meanwhile tells who withdrew.

use super::Writer;
use super::job::Job;
use crate::engine::{Step, World};
use crate::object::{Claimant, Key};

impl Writer {
    /// Has the target's job confirm that these claimants have withdrawn or changed their claims, even if it has nothing
    /// to write. The caller has to review the target.
    pub(super) fn note_withdrawal(&mut self, world: World<'_>, key: &Key, withdrawn: &[Claimant], step: &Step) {
        let may_be_subject = || key.part().is_none() && world.setup.registry.has_planner_for(key.kind());
        if withdrawn.is_empty() || !may_be_subject() {
            return;
        }
        let job = self.targets.job_or_insert_with(key, || Job::new(step.occasion.cause.clone()));
        job.to_confirm.withdrawal = true;
        for claimant in withdrawn {
            job.add_former_claimant(claimant.clone());
        }
    }

    /// The claimants that a decision about the target rests on, beside its present and recorded ones: those that have
    /// left it, and those that claim or have left a missing subject of it.
    pub(super) fn other_claimants_behind(&self, world: World<'_>, key: &Key) -> Vec<Claimant> {
        let former = |key: &Key| self.targets.job(key).into_iter().flat_map(|job| &job.former_claimants);
        let mut claimants: Vec<Claimant> = former(key).cloned().collect();
        for Claimant { subject, .. } in world.recorded(key) {
            if world.mirror.get(subject).is_none() {
                claimants.extend(world.claimants(subject).chain(former(subject)).cloned());
            }
        }
        claimants
    }
}
