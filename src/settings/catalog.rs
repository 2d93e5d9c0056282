//! The `catalog` section.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{HttpUrl, Period, values};
use crate::object::{KindSpec, name};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Catalog {
    /// Keep a catalog of event types, with their producers and consumers.
    pub enabled: bool,
    /// For entities whose object and namespace have no annotation chandler.dev/owner.
    pub owner: EntityRef,
    /// Likewise, for chandler.dev/system.
    pub system: Option<EntityRef>,
    /// Likewise, for chandler.dev/lifecycle.
    #[serde(deserialize_with = "values::not_empty")]
    pub lifecycle: String,
    /// Goes before the name of each API.
    pub api_prefix: String,
    /// What each API has for its definition.
    pub definitions: Definitions,
    /// The keys of the labels that entities get, in which `*` stands for any text.
    pub labels: Vec<String>,
    /// The same for annotations.
    pub annotations: Vec<String>,
    /// More kinds of Channel.
    pub channels: Vec<KindSpec>,
    /// More kinds of Source.
    pub sources: Vec<KindSpec>,
    /// More kinds of workload: subscribers, the owners and subjects of Sources, and annotated senders.
    pub subscribers: Vec<KindSpec>,
    /// A bearer token that lets its holder read all of /v1/getEventMesh.
    pub mesh_token_file: Option<PathBuf>,
    /// The Backstage that is asked for Components. A change needs a restart.
    #[serde(deserialize_with = "values::section")]
    #[schemars(with = "Option<Backstage>")]
    pub backstage: Backstage,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Backstage {
    /// Its backend. Unset, no consumers are looked up.
    pub url: Option<HttpUrl>,
    /// A bearer token for it.
    pub token_file: Option<PathBuf>,
    /// The feed's URL exactly as Backstage's Location has it, since that is named by a hash of the text.
    pub feed_url: Option<String>,
    /// How often Backstage is asked for its Components.
    pub interval: Period,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Definitions {
    /// The EventType's schema as it is, under the type `eventType`.
    Schema,
    /// An AsyncAPI 3.0.0 document, which Backstage renders.
    AsyncApi,
}

#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(with = "String")]
pub struct EntityRef(pub String);

impl<'de> Deserialize<'de> for EntityRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::checked(deserializer, |text| {
            if name::is_entity_ref(text) {
                Ok(Self(text.to_owned()))
            } else {
                Err(format!("{text:?} is not a Backstage reference; write it like group:default/platform"))
            }
        })
    }
}

impl Default for Catalog {
    fn default() -> Self {
        Self {
            enabled: true,
            owner: EntityRef("unknown".to_owned()),
            system: None,
            lifecycle: "production".to_owned(),
            api_prefix: String::new(),
            definitions: Definitions::Schema,
            labels: Vec::new(),
            annotations: Vec::new(),
            channels: Vec::new(),
            sources: Vec::new(),
            subscribers: Vec::new(),
            mesh_token_file: None,
            backstage: Backstage::default(),
        }
    }
}

impl Default for Backstage {
    fn default() -> Self {
        Self { url: None, token_file: None, feed_url: None, interval: Period(Duration::from_mins(1)) }
    }
}
