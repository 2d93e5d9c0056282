//! What the state ConfigMap holds of one rule's or section's rollouts. `docs/ownership.md` describes the format.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// By the name of the rule or the section.
pub type RolloutRecords = BTreeMap<String, RolloutRecord>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RolloutRecord {
    pub completed: Option<Revision>,
    /// None while the config has the completed revision.
    pub progress: Option<RolloutProgress>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// `rev-` and a digest of `config`.
    pub id: String,
    /// A config, as JSON, with just the definition and the `vars` that it uses.
    pub config: Arc<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutProgress {
    pub revision: String,
    pub waves_begun: usize,
    /// It is kept apart from the config's waves, so that editing those takes the revision from no subject.
    pub reached: Reached,
    /// Until the first wave begins: whom the rollout had reached that this one takes the place of. They keep what they
    /// have, or the first wave's would go back to the completed revision for a moment.
    pub superseded: Reached,
    /// Some wave that has begun had something to change.
    pub has_changes: bool,
    /// When the latest such wave was found written, in milliseconds since 1970.
    pub soak_from: Option<i64>,
    /// The waves so far have passed, and the revision has not been approved.
    pub awaits_approval: bool,
    /// The waves so far have passed here, and not yet in the other clusters of the fleet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_clusters: bool,
    pub failure: Option<RolloutFailure>,
}

/// The subjects that have been given the revision.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reached {
    /// Those in a namespace that any of these selects.
    pub selectors: Vec<String>,
    /// Those up to this position in the stable order.
    pub position: Option<u64>,
    /// All, since a wave has selected this cluster. Unlike the last wave, that one has a soak.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cluster: bool,
    pub all: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RolloutFailure {
    /// The first subject that has failed, as marks spell a claimant.
    pub claimant: String,
    /// That of its verdict or its target's. None if a target is not `healthy`.
    pub reason: Option<String>,
    pub message: String,
}
