//! The settings of one cluster, and their `cluster` section.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Catalog, Label, Patterns, Period, Query, values};

#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(default, rename_all = "camelCase")]
pub struct ClusterSettings {
    /// Tells this installation's targets from another's in the same cluster. A change needs a restart.
    pub instance: String,
    /// Nothing is written in these namespaces. `*` stands for any text.
    pub protected_namespaces: Patterns,
    /// What the worker may do in the cluster, and how fast.
    #[schemars(with = "Option<Cluster>")]
    pub cluster: Cluster,
    /// Values of any shape, which rules read as `vars`.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub vars: Map<String, Value>,
    /// Rules as objects in the cluster.
    #[schemars(with = "Option<RuleObjectSettings>")]
    pub rule_objects: RuleObjectSettings,
    /// The Backstage catalog.
    #[schemars(with = "Option<Catalog>")]
    pub catalog: Catalog,
    /// GraphQL and the console.
    #[schemars(with = "Option<Query>")]
    pub query: Query,
    /// A hub serves this cluster as one of many. No key sets it.
    #[schemars(skip)]
    pub is_member: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Cluster {
    /// none: use events alone. read: also list from the API server. write: also write targets. A change needs a
    /// restart.
    pub access: Access,
    /// Goes into every result's source and every entity's name. A change needs a restart.
    #[serde(deserialize_with = "values::label_or_empty")]
    pub name: String,
    /// Describe this cluster to rules, which read `cluster.labels`.
    #[serde(deserialize_with = "values::labels")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub labels: BTreeMap<String, String>,
    /// Where the Lease and the state ConfigMap are. Unset, the pod's namespace. A change needs a restart.
    pub namespace: Option<Label>,
    /// How often every kind is listed again.
    pub resync: Period,
    /// A target whose condition Ready has not been true for this long has the verdict NotReady.
    pub ready_within: Period,
    /// The most writes of targets in a second. The worker goes slower by itself after the API server has answered 429.
    #[serde(deserialize_with = "values::positive")]
    pub writes_per_second: f64,
    /// A planner that would delete in more namespaces than this within ten minutes is held.
    pub max_deletes: usize,
    /// Digests of held batches of deletions that may go ahead.
    pub approved_deletes: Vec<String>,
    /// Revisions whose rollouts may go past the first wave.
    pub approved_rollouts: Vec<values::RevisionId>,
    /// Stops all writes, and makes the catalog feed answer 503.
    pub paused: bool,
    /// writes: events are checked with the API server before a write. all: before they count at all.
    pub confirm: Confirm,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleObjectSettings {
    /// Take rules from the cluster's Rule objects too. Whoever may write one has the worker's power.
    pub enabled: bool,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    serde::Serialize,
    strum::Display,
    strum::EnumString,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    #[default]
    None,
    Read,
    Write,
}

/// What has to be confirmed by the API server before it counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confirm {
    Writes,
    All,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            instance: "default".to_owned(),
            protected_namespaces: Patterns::of(&["kube-*", "knative-*"]),
            cluster: Cluster::default(),
            vars: Map::new(),
            rule_objects: RuleObjectSettings::default(),
            catalog: Catalog::default(),
            query: Query::default(),
            is_member: false,
        }
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            access: Access::None,
            name: String::new(),
            labels: BTreeMap::new(),
            namespace: None,
            resync: Period(Duration::from_mins(10)),
            ready_within: Period(Duration::from_mins(5)),
            writes_per_second: 1000.0,
            max_deletes: 50,
            approved_deletes: Vec::new(),
            approved_rollouts: Vec::new(),
            paused: false,
            confirm: Confirm::Writes,
        }
    }
}
