//! The `rules` section, as written.

use serde::Deserialize;
use serde_json::Value;

use crate::object::{KindSpec, OnRelease, Selector};
use crate::settings::{Label, Located, Patterns};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Rules(pub Vec<Rule>);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub name: Located<Label>,
    #[serde(rename = "for")]
    pub subjects: Located<Subjects>,
    pub when: Option<Located<String>>,
    pub for_each: Option<Located<String>>,
    #[serde(default)]
    pub lookups: Vec<KindSpec>,
    #[serde(default)]
    pub objects: Vec<Located<Value>>,
    #[serde(default)]
    pub copy: Vec<Located<Copy>>,
    #[serde(default)]
    pub target_namespaces: Patterns,
    /// Unset: kinds that hold data are kept, and others deleted.
    pub on_release: Option<OnRelease>,
    #[serde(default)]
    pub adopt: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subjects {
    pub api_version: String,
    pub kind: String,
    /// Where the plural is irregular.
    pub resource: Option<Label>,
    #[serde(default)]
    pub selector: Selector,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    pub kind: Copied,
    /// Never an expression, or a tenant could choose whose Secret to get. Unset: the subject's.
    pub namespace: Option<Label>,
    pub name: String,
    #[serde(default)]
    pub to: Destination,
    /// Which of the source's to copy.
    #[serde(default)]
    pub labels: Vec<String>,
    #[serde(default)]
    pub annotations: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
pub enum Copied {
    Secret,
    ConfigMap,
}

/// Unset: the subject's namespace, and the source's name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub namespace: Option<String>,
    pub name: Option<String>,
}
