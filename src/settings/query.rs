//! The `query` section.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{BadKey, Period};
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
    /// Checks the keys against `cluster.access`.
    pub fn check(&self, has_cluster: bool) -> Result<(), BadKey> {
        if self.mutations && !has_cluster {
            let message = "query.mutations needs the API server; set cluster.access to read or write";
            Err(BadKey { key: "mutations", message })
        } else if self.token_file.is_some() && has_cluster {
            let message = "with cluster access, readers use their own Kubernetes tokens; remove query.tokenFile";
            Err(BadKey { key: "query", message })
        } else {
            Ok(())
        }
    }
}
