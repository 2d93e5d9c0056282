//! What the writer does by the clock: it reviews the brake, ends streaks, and looks at what no event will bring up.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Writer;
use super::job::Job;
use crate::engine::{Step, World};
use crate::mirror::Trouble;
use crate::object::{Cause, Key, Kind};
use crate::protocol::Reason;
use crate::schedule::{DeletionOrder, Lane};

pub const CHECK_INTERVAL: Duration = Duration::from_millis(500);

impl Writer {
    pub(super) fn run_periodic_checks(&mut self, world: World<'_>, step: &mut Step) {
        let now = step.now;
        self.next_check_at = now + CHECK_INTERVAL;
        self.review_brake(world, step);
        step.out.reports.extend(self.backfill.report(self.due_count(), self.backlog(), now));
        self.conditions.review_due(step);
        self.unwritable.review_due(world, step);

        let has_job = |kind: &Kind| self.targets.keys_with_job().any(|key| key.kind() == kind);
        self.state.drop_finished_kinds(world, has_job);
        self.state.drop_finished_planners(world);

        let ended = self.targets.end_streaks(now);
        for key in ended {
            if self.targets.reason(&key) == Some(Reason::Fight) {
                self.review(world, &key, step);
            }
        }

        let resync_interval = world.setup.settings.cluster.resync.0;
        if self.next_resync_at <= now {
            self.next_resync_at = now + resync_interval;
            self.state.save_records_again();
            self.resync(world, step);
        }
        // A new config may have shortened the interval.
        self.next_resync_at = self.next_resync_at.min(now + resync_interval);
    }

    /// Queues the deletions that the brake lets go, and logs and saves what it still holds.
    fn review_brake(&mut self, world: World<'_>, step: &mut Step) {
        let cluster = &world.setup.settings.cluster;
        // A deletion whose claimant waits to be planned has not been noted yet.
        let is_known = |planner: &str| world.knows_subjects_of(planner);
        let freed = self.brake.review(&cluster.approved_deletes, cluster.max_deletes, is_known, step.now);
        for key in freed {
            self.enqueue(&key, Lane::Backfill);
        }
        self.brake_log.report_batches(&self.brake, step.now, &mut step.out.reports);
        // In a fleet, an approval may be meant for any other cluster.
        if !world.setup.settings.is_member {
            self.brake_log.report_approvals(&cluster.approved_deletes, &self.brake, step.now, &mut step.out.reports);
        }
        self.state.set_braked(self.brake.latched());
    }

    /// Queues the deletions that the fleet has decided on.
    pub fn follow_fleet(&mut self, orders: &BTreeMap<String, DeletionOrder>) {
        for key in self.brake.follow_fleet(orders) {
            self.enqueue(&key, Lane::Backfill);
        }
    }

    /// Fetches each target of a kind that may not be listed, and reviews the held targets.
    fn resync(&mut self, world: World<'_>, step: &mut Step) {
        for key in world.plans.winners().map(|winner| &winner.claim.target) {
            if key.part().is_none() && world.mirror.trouble(key.kind()) == Some(&Trouble::Forbidden) {
                let job = self.targets.job_or_insert_with(key, || Job::new(Cause::default()));
                job.to_confirm.target = true;
                self.schedule(world, key, step);
            }
        }
        let held: Vec<Key> = self.targets.keys_with_reason(Reason::Held).cloned().collect();
        for key in &held {
            self.review_soon(world, key, step);
        }
    }
}
