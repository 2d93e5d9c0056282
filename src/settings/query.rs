//! The `query` section.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::Period;
use crate::object::KindSpec;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    pub kinds: Vec<KindSpec>,
    pub mutations: bool,
    pub token_file: Option<PathBuf>,
    pub review_cache: Period,
}

impl Default for Query {
    fn default() -> Self {
        Self { kinds: Vec::new(), mutations: false, token_file: None, review_cache: Period(Duration::from_secs(15)) }
    }
}

impl Query {
    /// The key that does not go with `cluster.access`, and why.
    pub fn fault(&self, has_cluster: bool) -> Option<(&'static str, &'static str)> {
        if self.mutations && !has_cluster {
            Some(("mutations", "query.mutations needs the API server; set cluster.access to read or write"))
        } else if self.token_file.is_some() && has_cluster {
            Some(("query", "with cluster access, readers use their own Kubernetes tokens; remove query.tokenFile"))
        } else {
            None
        }
    }
}
