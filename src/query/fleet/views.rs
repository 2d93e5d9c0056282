//! The types of the fleet's schema. Their doc comments are its descriptions.

use std::collections::{BTreeMap, BTreeSet};

use async_graphql::{ComplexObject, Enum, Json, SimpleObject};
use serde::Deserialize;

use crate::fleet::hub::{self, ClusterView};
use crate::settings::Access;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::fleet::hub::ClusterState")]
pub enum ClusterState {
    Live,
    /// Its topic is being read, it lags, or it is moving to another replica.
    CatchingUp,
    /// What is known of it may be out of date. It is kept until `chandler fleet forget`.
    Stale,
    Failed,
}

/// The replica that answers.
#[derive(SimpleObject)]
#[graphql(name = "Hub")]
pub struct HubReport {
    pub version: &'static str,
    pub instance: String,
    pub replica: String,
    pub paused: bool,
}

/// A cluster, as its owner last described it.
#[derive(SimpleObject)]
#[graphql(name = "Cluster")]
pub struct ClusterReport {
    name: String,
    state: ClusterState,
    /// Why it is not LIVE, or what it lacks.
    reason: Option<String>,
    /// The URL of the replica that holds it.
    owner: Option<String>,
    last_event: Option<String>,
    objects: usize,
    targets: usize,
    /// Verdicts that need attention.
    attention: usize,
    /// Its owner has a listing of every kind that is read. If not, the counts may be an earlier owner's.
    complete: bool,
    /// `none`, `read` or `write`
    access: String,
    /// The hub writes to it now.
    writer: bool,
    labels: Json<BTreeMap<String, String>>,
    /// Those that need attention.
    verdicts: Vec<AttentionCount>,
}

#[derive(SimpleObject)]
struct AttentionCount {
    planner: String,
    reason: String,
    count: usize,
}

impl ClusterReport {
    pub fn new(name: &str, view: &ClusterView) -> Self {
        let summary = &view.summary;
        let verdicts = summary.counts.attention.iter();
        Self {
            name: name.to_owned(),
            state: view.state.into(),
            reason: view.reason.clone(),
            owner: view.owner.clone(),
            last_event: view.last_event(),
            objects: summary.counts.objects,
            targets: summary.counts.targets,
            attention: view.attention(),
            complete: summary.is_complete,
            access: summary.access.to_string(),
            writer: summary.access == Access::Write && view.not_writing_since.is_none(),
            labels: Json(summary.labels.clone()),
            verdicts: verdicts
                .map(|it| AttentionCount { planner: it.planner.clone(), reason: it.reason.clone(), count: it.count })
                .collect(),
        }
    }
}

/// The rollout of a rule or a section, among the clusters that the hub writes to.
#[derive(SimpleObject)]
pub struct FleetRollout {
    name: String,
    revision: String,
    /// Each as the config has it, and then the rest.
    waves: Vec<String>,
    /// How many waves may have begun.
    open_waves: usize,
    /// The clusters that the next wave waits for.
    waits_for: Vec<String>,
    clusters: Vec<ClusterRollout>,
}

#[derive(SimpleObject)]
struct ClusterRollout {
    cluster: String,
    /// starting, writing, soaking, awaiting_approval, awaiting_clusters, paused, failed, complete or unknown
    state: String,
    /// The index of the first wave that can reach any of its subjects.
    wave: usize,
    waves_begun: usize,
    /// Why it has failed.
    message: Option<String>,
}

impl FleetRollout {
    /// None if the viewer may see none of its clusters.
    pub fn new(rollout: &hub::FleetRollout, visible: &BTreeSet<String>) -> Option<Self> {
        let clusters = rollout.clusters.iter().filter(|one| visible.contains(&one.cluster)).map(|one| ClusterRollout {
            cluster: one.cluster.clone(),
            state: one.state().to_owned(),
            wave: one.first_wave(),
            waves_begun: one.standing.as_ref().map_or(0, |standing| standing.waves_begun),
            message: one.standing.as_ref().and_then(|standing| standing.message.clone()),
        });
        let clusters: Vec<ClusterRollout> = clusters.collect();
        (!clusters.is_empty()).then(|| Self {
            name: rollout.name.clone(),
            revision: rollout.revision.clone(),
            waves: rollout.waves.clone(),
            open_waves: rollout.open_waves,
            waits_for: rollout.waits_for.iter().filter(|cluster| visible.contains(*cluster)).cloned().collect(),
            clusters,
        })
    }
}

/// What the fleet's brake holds of one planner's deletions.
#[derive(SimpleObject)]
pub struct HeldDeletions {
    pub planner: String,
    /// For cluster.approvedDeletes. It also releases those in clusters that the viewer may not see.
    pub approval: String,
    pub clusters: Vec<String>,
    pub targets: usize,
}

/// An object's name. The object need not exist.
#[derive(SimpleObject, Deserialize)]
struct FleetRef {
    schema: String,
    kind: String,
    namespace: Option<String>,
    name: String,
}

#[derive(SimpleObject, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetVerdict {
    cluster: String,
    about: FleetRef,
    namespace: Option<String>,
    planner: String,
    reason: String,
    message: String,
    needs_attention: bool,
}

#[derive(SimpleObject, Deserialize)]
pub struct FleetEffect {
    cluster: String,
    target: FleetRef,
    planner: Option<String>,
    /// As `EffectState` spells it.
    state: String,
}

#[derive(SimpleObject, Deserialize)]
#[graphql(complex)]
pub struct FleetResource {
    cluster: String,
    kind: String,
    ready: Option<bool>,
    #[graphql(skip)]
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    namespace: Option<String>,
    name: String,
    labels: Option<BTreeMap<String, String>>,
}

#[ComplexObject]
impl FleetResource {
    async fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref()
    }

    async fn name(&self) -> &str {
        &self.metadata.name
    }

    async fn labels(&self) -> Option<Json<BTreeMap<String, String>>> {
        self.metadata.labels.clone().map(Json)
    }
}
