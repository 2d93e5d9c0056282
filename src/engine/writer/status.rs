//! What the engine may ask of the writer between steps.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::Writer;
use super::job::{Matter, Phase};
use crate::engine::World;
use crate::object::{Cause, Claimant, Key};
use crate::protocol::{BackfillProgress, Permission, Reason, RolloutRecords, RuleCrd, State, Verdict, WrittenKinds};
use crate::schedule::{Batch, Brake};

/// A planner that is refused in more namespaces than this is at fault itself.
const MAX_REFUSING_NAMESPACES: usize = 2;

/// The jobs that are neither held nor put off on purpose.
#[derive(Default)]
pub struct Backlog {
    /// Waiting only for the queue, or for the API server's answer.
    pub due: usize,
    /// Their latest attempt failed.
    pub failing: usize,
    /// Those of the failing ones that a team has to put right, and not the platform.
    pub failing_for_teams: usize,
}

impl Writer {
    pub fn backlog(&self) -> usize {
        self.targets.keys_with_job().len()
    }

    pub fn backlog_parts(&self, world: World<'_>) -> Backlog {
        let mut backlog = Backlog { due: self.queue.unfinished(), ..Backlog::default() };
        let mut refused_by_planner: HashMap<Option<&str>, Vec<&str>> = HashMap::new();
        for (key, job) in self.targets.jobs() {
            let Some(failures) = &job.failures else { continue };
            backlog.failing += 1;
            match failures.matter {
                Matter::Platform => {}
                Matter::Team => backlog.failing_for_teams += 1,
                Matter::TeamIfRare => {
                    let planner = world.responsible(key).map(|claimant| self.trusted_name(claimant));
                    refused_by_planner.entry(planner).or_default().push(key.namespace());
                }
            }
        }
        for namespaces in refused_by_planner.values() {
            if namespaces.iter().collect::<HashSet<_>>().len() <= MAX_REFUSING_NAMESPACES {
                backlog.failing_for_teams += namespaces.len();
            }
        }
        backlog
    }

    /// The jobs that wait only for plans, for their turn or for an answer.
    pub(super) fn due_count(&self) -> usize {
        // A job that awaits plans is in the queue too, until its turn shows that it has to wait.
        (self.queue.unfinished() + self.awaiting_plans.len()).min(self.backlog())
    }

    pub fn backfill(&self, now: Instant) -> Option<BackfillProgress> {
        self.backfill.progress(self.due_count(), now)
    }

    pub fn write_rate_limit(&self, world: World<'_>, now: Instant) -> f64 {
        self.rate.limit(now, world.setup.settings.cluster.writes_per_second)
    }

    /// The name under which the claimant's planner is counted.
    pub fn trusted_name(&self, claimant: &Claimant) -> &str {
        self.state.wanted().trusted_name(&claimant.planner)
    }

    /// The event that the target's job is for.
    pub fn cause_of(&self, target: &Key) -> Option<&Cause> {
        Some(&self.targets.job(target)?.cause)
    }

    /// The cause of the job that first needed this key fetched.
    pub fn cause_of_get(&self, key: &Key) -> Option<&Cause> {
        self.cause_of(self.awaited_gets.get(key)?.first()?)
    }

    pub fn written_kinds(&self) -> &WrittenKinds {
        &self.state.wanted().kinds
    }

    pub fn rollouts(&self) -> &RolloutRecords {
        &self.state.wanted().rollouts
    }

    /// Nothing is written until they are saved.
    pub fn set_rollouts(&mut self, records: RolloutRecords) {
        self.state.set_rollouts(records);
    }

    /// Nothing is written until it is saved.
    pub fn set_rule_crd(&mut self, crd: Option<RuleCrd>) {
        self.state.set_rule_crd(crd);
    }

    pub fn state(&self) -> &State {
        self.state.wanted()
    }

    pub fn brake(&self) -> &Brake {
        &self.brake
    }

    pub fn brake_mut(&mut self) -> &mut Brake {
        &mut self.brake
    }

    pub fn is_state_saved(&self) -> bool {
        self.state.is_saved()
    }

    /// Whether a job or the state ConfigMap waits for a reply.
    pub fn is_busy(&self) -> bool {
        self.queue.running() > 0 || self.state.is_in_flight()
    }

    pub fn held_batches(&self) -> Vec<Batch> {
        self.brake.batches()
    }

    /// The reason of every target that has a verdict.
    pub fn reasons(&self) -> impl Iterator<Item = (&Key, Reason)> {
        self.targets.reasons()
    }

    /// Why the target failed or is left alone.
    pub fn verdict(&self, key: &Key) -> Option<&Verdict> {
        self.targets.verdict(key)
    }

    /// Whether the target's job has yet to succeed, or to come to a halt.
    pub fn awaits_outcome(&self, key: &Key) -> bool {
        self.targets.job(key).is_some_and(|job| match job.phase {
            Phase::Stopped | Phase::HeldByBrake => false,
            Phase::WaitingToRetry => self.targets.reason(key).is_none(),
            Phase::Queued(_) | Phase::Confirming(_) | Phase::Writing(..) | Phase::WaitingForPlans => true,
        })
    }

    /// The targets whose last result is no removal.
    pub fn announced(&self) -> impl Iterator<Item = &Key> {
        self.targets.last_results().map(|(key, _)| key)
    }

    pub fn has_job_or_verdict(&self, key: &Key) -> bool {
        self.targets.job(key).is_some() || self.targets.reason(key).is_some()
    }

    /// Each target that has a job or a verdict, once. Any other is as it should be, unless it waits for a review.
    pub fn unsettled(&self) -> impl Iterator<Item = &Key> {
        let without_job = self.targets.reasons().map(|(key, _)| key).filter(|key| self.targets.job(key).is_none());
        self.targets.keys_with_job().chain(without_job)
    }

    pub fn missing_permission(&self, key: &Key) -> Option<&Permission> {
        self.targets.missing_permission(key)
    }

    pub fn missing_permissions(&self) -> impl Iterator<Item = &Permission> {
        self.targets.missing_permissions().chain(self.state.missing_permission())
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.targets.footprint() + self.conditions.footprint() + self.firsts.footprint()
    }
}
