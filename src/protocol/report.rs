//! What the engine says about its own work, for logs and metrics.

use std::time::Duration;

use super::Verdict;
use crate::object::{Cause, Key, Kind};

/// What an event amounted to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Of no interest.
    #[default]
    Ignored,
    /// Late, or a duplicate.
    Stale,
    Hint,
    Applied,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BackfillProgress {
    pub written: usize,
    pub remaining: usize,
    /// At the speed so far.
    pub seconds_left: u64,
}

impl BackfillProgress {
    /// Rounded down, so that it is below 100 while anything remains.
    pub fn percent(self) -> usize {
        self.written * 100 / (self.written + self.remaining)
    }
}

/// Something for the log.
#[derive(Debug, Clone, PartialEq)]
pub enum Report {
    Listed {
        kind: Kind,
        objects: usize,
    },
    /// Sent when a kind's trouble begins or changes.
    Unlisted {
        kind: Kind,
        verdict: Verdict,
        /// A CRD that is absent, or a kind whose permissions are delegated.
        is_normal: bool,
    },
    /// Objects whose change only a resync brought.
    Repaired {
        /// `brokers.eventing.knative.dev`
        kind: String,
        objects: usize,
    },
    Wrote {
        effect: &'static str,
        target: Key,
        planner: String,
        cause: Cause,
    },
    Verdict {
        about: Key,
        verdict: Verdict,
        cause: Cause,
    },
    Backfilling(BackfillProgress),
    BackfillEnded {
        written: usize,
        took: Duration,
        /// The targets that are failing or held.
        unfinished: usize,
    },
    /// A rollout has moved on.
    Rollout(String),
    /// A Rule object has come, changed or gone.
    RuleObject(String),
    Warning(String),
    Problem(String),
}
