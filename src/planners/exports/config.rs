//! The `exports` section of the config file. `config/default.yaml` explains each key.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::object::{Kind, KindSpec};
use crate::settings::{ConditionType, Label, Name, Patterns, values};
use crate::syntax::path::Path;

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Exports {
    /// Export the endpoints of objects that ask for it.
    pub enabled: bool,
    /// Write and release nothing on its account.
    pub paused: bool,
    /// The type of a condition, like Provisioned, that says on each subject whether its targets are as claimed.
    pub status_condition: Option<ConditionType>,
    /// Take over an object in the way whose ownerReference names the exporting object.
    pub adopt: bool,
    /// Completes the name that an exported Service points to.
    pub cluster_domain: Name,
    /// Namespaces that take exports from any other, without having to agree.
    pub target_namespaces: Patterns,
    /// More kinds that can have exports.
    pub kinds: Vec<ExportingKind>,
}

impl Default for Exports {
    fn default() -> Self {
        Self {
            enabled: true,
            paused: false,
            status_condition: None,
            adopt: false,
            cluster_domain: Name("cluster.local".to_owned()),
            target_namespaces: Patterns::default(),
            kinds: Vec::new(),
        }
    }
}

/// One more kind that can have exports. Without paths, it is read as a Knative Addressable.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenKind")]
#[schemars(!try_from, with = "WrittenKind")]
pub struct ExportingKind {
    pub spec: KindSpec,
    /// Where each value is in the object, by the key of the export that it fills.
    pub paths: BTreeMap<String, Path>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WrittenKind {
    api_version: String,
    kind: String,
    /// The kind's plural, where that is irregular.
    resource: Option<Label>,
    /// Where each value is in the object, by the key of the export that it fills.
    #[serde(default)]
    paths: BTreeMap<String, WrittenPath>,
}

impl TryFrom<WrittenKind> for ExportingKind {
    type Error = String;

    fn try_from(WrittenKind { api_version, kind, resource, paths }: WrittenKind) -> Result<Self, String> {
        let is_key = |key: &&String| {
            ["service.host", "external.host", "ca.crt", "url", "audience"].contains(&key.as_str())
                || ["service.port.", "external.port."].iter().any(|prefix| key.starts_with(prefix))
        };
        if let Some(key) = paths.keys().find(|key| !is_key(key)) {
            return Err(format!(
                "{key:?} is not a key of an export; use service.host, service.port.NAME, external.host, external.port.NAME, ca.crt, url or audience"
            ));
        }
        let kind = Kind::checked(&api_version, &kind)?;
        Ok(Self {
            spec: KindSpec::read(&kind).served_as(resource.map(|label| label.0)),
            paths: paths.into_iter().map(|(key, path)| (key, path.0)).collect(),
        })
    }
}

/// A path like `status.listeners[0].host`. It names one value, so it has fields and indexes and nothing else.
#[derive(JsonSchema)]
#[schemars(with = "String")]
struct WrittenPath(Path);

impl<'de> Deserialize<'de> for WrittenPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::checked(deserializer, |text| {
            let dotted = text.trim_start_matches(['$', '.']).replace(']', "").replace('[', ".");
            let is_plain =
                |step: &str| !step.is_empty() && step.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c));
            match Path::parse(&dotted) {
                Ok(path) if dotted.split('.').all(is_plain) => Ok(Self(path)),
                _ => Err(format!("{text:?} is not a path; write it like status.hosts[0].name")),
            }
        })
    }
}
