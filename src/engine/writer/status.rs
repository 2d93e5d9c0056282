//! What the engine may ask of the writer between steps.

use std::collections::BTreeSet;

use super::Writer;
use crate::object::{Cause, Key, Kind};
use crate::protocol::{Permission, Reason, Verdict};
use crate::schedule::Batch;

/// The jobs that are neither held nor put off on purpose.
#[derive(Default)]
pub struct Backlog {
    /// Waiting only for the queue, or for the API server's answer.
    pub due: usize,
    /// Their latest attempt failed.
    pub failing: usize,
}

impl Writer {
    pub fn backlog(&self) -> usize {
        self.targets.keys_with_job().len()
    }

    pub fn backlog_parts(&self) -> Backlog {
        let failing = self.targets.jobs().filter(|(_, job)| job.failures.is_some()).count();
        Backlog { due: self.queue.unfinished(), failing }
    }

    /// The event that the target's job is for.
    pub fn cause_of(&self, target: &Key) -> Option<&Cause> {
        Some(&self.targets.job(target)?.cause)
    }

    /// The cause of the job that first needed this key fetched.
    pub fn cause_of_get(&self, key: &Key) -> Option<&Cause> {
        self.cause_of(self.awaited_gets.get(key)?.first()?)
    }

    pub fn written_kinds(&self) -> &BTreeSet<Kind> {
        &self.state.wanted().kinds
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

    pub fn has_job_or_verdict(&self, key: &Key) -> bool {
        self.targets.job(key).is_some() || self.targets.reason(key).is_some()
    }

    pub fn missing_permissions(&self) -> impl Iterator<Item = &Permission> {
        self.targets.missing_permissions().chain(self.state.missing_permission())
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.targets.footprint()
    }
}
