//! What the writer does by the clock: it lets the brake go, ends streaks, and looks again at what no event will bring up.

use std::time::Duration;

use super::Writer;
use crate::engine::{Step, World};
use crate::mirror::Trouble;
use crate::object::Key;
use crate::protocol::{Reason, Report};
use crate::schedule::Lane;

pub const HOUSEKEEPING: Duration = Duration::from_millis(500);

impl Writer {
    pub(super) fn keep_house(&mut self, world: World<'_>, step: &mut Step) {
        let (now, cluster) = (step.now, &world.setup.settings.cluster);
        self.housekeeping_at = now + HOUSEKEEPING;
        for key in self.brake.review(
            &cluster.approved_deletes,
            cluster.max_deletes,
            |planner| world.knows_subjects_of(planner),
            now,
        ) {
            self.queue.push(&key, Lane::Backfill);
        }
        let batches = self.brake.batches();
        for batch in batches.iter().filter(|batch| !self.reported.contains(batch)) {
            step.out.reports.push(Report::Problem(batch.to_string()));
        }
        self.record.set_braked(self.brake.latched());
        self.reported = batches;
        self.record.drop_finished_kinds(world, |kind| self.jobs.keys().any(|key| key.kind() == kind));

        let over: Vec<Key> =
            self.streaks.extract_if(|_, streak| now - streak.last > streak.patience()).map(|(key, _)| key).collect();
        for key in over {
            if self.standings.get(&key).is_some_and(|standing| standing.verdict.reason == Reason::Fight) {
                self.review(world, &key, step);
            }
        }
        if self.probes_at <= now {
            self.probes_at = now + cluster.resync.0;
            self.resync(world, step);
        }
        self.probes_at = self.probes_at.min(now + cluster.resync.0);
    }

    /// A kind that may not be listed is resynced by GET. Held targets are looked at again too.
    fn resync(&mut self, world: World<'_>, step: &mut Step) {
        let claimed = world.plans.winners().map(|stake| &stake.claim.target);
        for key in claimed.filter(|key| world.mirror.trouble(key.kind()) == Some(&Trouble::Forbidden)) {
            self.jobs.entry(key.clone()).or_default().probe = true;
            self.review(world, key, step);
        }
        let held: Vec<Key> =
            self.standings().filter(|(_, reason)| *reason == Reason::Held).map(|(key, _)| key.clone()).collect();
        held.iter().for_each(|key| self.review(world, key, step));
    }
}
