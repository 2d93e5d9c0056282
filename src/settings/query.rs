//! The `query` section.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BadKey, Period};
use crate::object::KindSpec;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    /// More kinds to mirror, relay and query.
    pub kinds: Vec<KindSpec>,
    /// Turns on the mutations, which go to the API server with the caller's own token.
    pub mutations: bool,
    /// Without cluster access: a bearer token that lets its holder read everything.
    pub token_file: Option<PathBuf>,
    /// How long the API server's word on a token or a permission is remembered. A change needs a restart.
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
