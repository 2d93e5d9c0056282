//! Rollouts: a changed definition is given to its subjects in waves.
//!
//! `config` is the key `rollout`, and `reach` says which subjects a wave adds. While one is under way, a `staged`
//! planner stands in for the definition's own, and chooses for each subject between that and the last completed one.
//! `staging` is how the two differ for a subject. When the next wave begins is the engine's to decide.

mod config;
mod reach;
mod staged;
mod staging;

use std::sync::Arc;
use std::time::Duration;

pub use config::{Wave, WrittenRollout};
pub use reach::{Place, Reach};
pub use staged::stage;
pub use staging::Staging;

use super::SharedSettings;
use super::rules::HealthCheck;
use crate::settings::Flaw;

pub struct Rollout {
    /// The subjects that none of these has are the last wave.
    pub waves: Vec<Wave>,
    pub soak: Duration,
    pub needs_approval: bool,
    pub healthy: Option<HealthCheck>,
    /// A share takes whole namespaces, for planners whose subjects in one namespace have targets in common.
    pub is_by_namespace: bool,
}

impl Rollout {
    /// With such a wave, the clusters of a fleet go through all waves in step.
    pub fn has_wave_of_clusters(&self) -> bool {
        self.waves.iter().any(Wave::is_of_clusters)
    }

    pub fn of_rule(written: Option<&WrittenRollout>, shared: SharedSettings<'_>) -> Result<Option<Arc<Self>>, Flaw> {
        written.map(|written| Self::compile(written, false, shared)).transpose()
    }

    pub fn of_section(written: Option<&WrittenRollout>, shared: SharedSettings<'_>) -> Result<Option<Arc<Self>>, Flaw> {
        let compiled = written.map(|written| Self::compile(written, true, shared)).transpose();
        compiled.map_err(|flaw| Flaw { line: 1, ..flaw })
    }

    fn compile(written: &WrittenRollout, is_by_namespace: bool, shared: SharedSettings<'_>) -> Result<Arc<Self>, Flaw> {
        let shares: Vec<u32> = written.waves.iter().filter_map(Wave::share).collect();
        if written.waves.is_empty() {
            return Err(Flaw::near("waves", "a rollout needs a wave, like ring=canary or 10%"));
        }
        if !shares.is_sorted_by(|earlier, later| earlier < later) {
            return Err(Flaw::near(
                "waves",
                "a share includes the waves before it, so each must be larger than the last",
            ));
        }
        Ok(Arc::new(Self {
            waves: written.waves.clone(),
            soak: written.soak,
            needs_approval: written.approval,
            healthy: written.healthy.as_deref().map(|source| HealthCheck::compile(source, shared)).transpose()?,
            is_by_namespace,
        }))
    }
}
