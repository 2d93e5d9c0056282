//! What the writer's jobs are waiting for, and on whose account.

use super::Writer;
use crate::object::{Cause, Key};

/// The jobs that are neither held nor put off on purpose.
#[derive(Default)]
pub struct Backlog {
    /// Waiting only for their turn, or for the API server's answer.
    pub due: usize,
    /// Their latest attempt failed.
    pub failing: usize,
}

impl Writer {
    pub fn backlog(&self) -> usize {
        self.jobs.len()
    }

    pub fn backlog_parts(&self) -> Backlog {
        Backlog { due: self.queue.unfinished(), failing: self.jobs.values().filter(|job| job.failures > 0).count() }
    }

    pub fn cause_of(&self, target: &Key) -> Option<&Cause> {
        Some(&self.jobs.get(target)?.cause)
    }

    /// Of the job that first needed this key fetched.
    pub fn cause_of_confirming(&self, key: &Key) -> Option<&Cause> {
        self.cause_of(self.confirming.get(key)?.first()?)
    }
}
