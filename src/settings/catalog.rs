//! The `catalog` section.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::{HttpUrl, Period, values};
use crate::object::{KindSpec, name};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Catalog {
    pub enabled: bool,
    pub owner: EntityRef,
    pub system: Option<EntityRef>,
    #[serde(deserialize_with = "values::not_empty")]
    pub lifecycle: String,
    pub api_prefix: String,
    /// The keys of the labels that entities get, in which `*` stands for any text.
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    pub channels: Vec<KindSpec>,
    pub sources: Vec<KindSpec>,
    pub subscribers: Vec<KindSpec>,
    pub mesh_token_file: Option<PathBuf>,
    #[serde(deserialize_with = "values::section")]
    pub backstage: Backstage,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Backstage {
    pub url: Option<HttpUrl>,
    pub token_file: Option<PathBuf>,
    /// The URL is kept as text, because Backstage names the Location by a hash of exactly what it was given.
    pub feed_url: Option<String>,
    pub interval: Period,
}

#[derive(Debug, Clone, PartialEq)]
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
