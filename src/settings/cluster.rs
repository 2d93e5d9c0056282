//! The settings of one cluster, and their `cluster` section.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Catalog, Label, Patterns, Period, Query, values};

#[derive(Debug, Clone, PartialEq)]
pub struct ClusterSettings {
    pub instance: String,
    pub protected_namespaces: Patterns,
    pub cluster: Cluster,
    pub vars: Map<String, Value>,
    pub catalog: Catalog,
    pub query: Query,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Cluster {
    pub access: Access,
    #[serde(deserialize_with = "values::label_or_empty")]
    pub name: String,
    #[serde(deserialize_with = "values::labels")]
    pub labels: BTreeMap<String, String>,
    pub namespace: Option<Label>,
    pub resync: Period,
    pub ready_within: Period,
    #[serde(deserialize_with = "values::positive")]
    pub writes_per_second: f64,
    pub max_deletes: usize,
    pub approved_deletes: Vec<String>,
    pub approved_rollouts: Vec<values::RevisionId>,
    pub paused: bool,
    pub confirm: Confirm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    None,
    Read,
    Write,
}

/// What has to be confirmed by the API server before it counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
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
            catalog: Catalog::default(),
            query: Query::default(),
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
            writes_per_second: 200.0,
            max_deletes: 50,
            approved_deletes: Vec::new(),
            approved_rollouts: Vec::new(),
            paused: false,
            confirm: Confirm::Writes,
        }
    }
}
