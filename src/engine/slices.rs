//! Work that is too much for one step. Ticks do it a slice at a time, so that other inputs and readers come between.
//!
//! Three sorts are caught up with here: planning a subject, reviewing a target, and describing an entity. `problems`
//! and `full_announcement` slice their own. The writer reviews a target without a claim at once, which is cheap, so
//! that the brake knows all of a change's deletions before the first asks to go.

use super::full_announcement::FullAnnouncement;
use super::leadership::Role;
use super::plans::Revisions;
use super::problems::Concern;
use super::step::{Occasion, Recheck};
use super::{Engine, Step, World};
use crate::object::Key;
use crate::schedule::{Extent, Lane, Place};

impl Engine {
    /// How many subjects, targets, entities and problems wait for a later step.
    pub fn postponed_count(&self) -> usize {
        let unrepeated = self.full_announcement.as_ref().map_or(0, FullAnnouncement::postponed_count);
        let of_results = self.problems.postponed_count() + unrepeated;
        self.plans.unplanned.len() + self.unreviewed.len() + self.undescribed.len() + of_results
    }

    /// Does a slice of each sort of work, for each extent.
    pub(super) fn catch_up(&mut self, step: &mut Step) {
        let mut hold_lifted = false;
        for extent in Extent::ALL {
            step.work.begin_slice();
            while !step.work.is_slice_used_up()
                && let Some((mut revisions, occasion)) =
                    self.plans.plan_next(&self.setup, &self.mirror, extent, &mut step.work)
            {
                step.occasion = occasion;
                // Whatever is held is looked at once for all of these.
                hold_lifted |= std::mem::take(&mut revisions.hold_lifted);
                self.apply_changes(revisions, &[], Recheck::Nothing, step);
            }
            self.plans.unplanned.end_turn(extent);
        }
        step.occasion = Occasion::default();
        if hold_lifted {
            let mut revisions = Revisions::default();
            revisions.hold_lifted = true;
            self.apply_changes(revisions, &[], Recheck::Nothing, step);
        }
        for extent in Extent::ALL {
            step.work.begin_slice();
            while !step.work.is_slice_used_up()
                && let Some((key, occasion)) = self.unreviewed.pop(extent)
            {
                step.occasion = occasion;
                self.review(&key, step);
            }
            self.unreviewed.end_turn(extent);
            self.describe_slice(extent, step);
        }
        step.occasion = Occasion::default();
    }

    /// Takes the reviews that the role has asked for, as far as the slice goes, and leaves the rest to ticks.
    /// What the writer has found to be made once is then due to be recorded.
    pub(super) fn review_or_postpone(&mut self, step: &mut Step) {
        let keys = std::mem::take(&mut step.out.reviews);
        let extent = Extent::of(keys.len());
        for key in keys {
            if step.work.is_slice_used_up() || step.work.is_costly(self.world().size_of(&key)) {
                let place = Place { extent, source: key.kind().plural(), namespace: key.home() };
                self.unreviewed.add(&key, place, || step.occasion.clone()).merge(&step.occasion);
            } else {
                self.review(&key, step);
            }
        }
        for made in std::mem::take(&mut step.out.made_once) {
            if self.mirror.note_made_once(&made) {
                self.plans.plan_later(&made.claimant, &Occasion { lane: Lane::Fresh, ..step.occasion.clone() });
            }
        }
    }

    fn review(&mut self, key: &Key, step: &mut Step) {
        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        match &mut self.role {
            Role::Announcing(announcer) => {
                let result = announcer.review(world, key, step);
                step.out.results.extend(result);
                step.out.concerns.push((Concern::Target(key.clone()), step.occasion.cause.clone()));
            }
            Role::Writing(_, writer) => writer.review(world, key, step),
            Role::Following => {
                if let Some(standby) = &mut self.standby {
                    standby.review(world, key, step);
                }
            }
        }
    }
}
