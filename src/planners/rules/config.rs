//! The `rules` section, as written.

use serde::Deserialize;
use serde_json::Value;

use crate::object::{KindSpec, Mode, OnRelease, Selector};
use crate::settings::{ConfigFile, Label, Located, Patterns};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Rules(pub Vec<Rule>);

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// The file that has the rule. Whoever reads the file sets it.
    #[serde(skip)]
    pub file: ConfigFile,
    pub name: Located<Label>,
    #[serde(rename = "for")]
    pub subjects: Located<Subjects>,
    #[serde(default)]
    pub variables: Vec<Variable>,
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
    /// If this is unset, kinds that hold data are kept, and others deleted.
    pub on_release: Option<OnRelease>,
    #[serde(default)]
    pub adopt: bool,
    #[serde(default)]
    pub mode: Mode,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    pub name: Located<String>,
    pub expression: Located<String>,
}

/// What an object has under `chandler`. It is never sent.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map, like {mode: enforce}")]
pub struct ObjectOptions {
    pub mode: Option<Mode>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subjects {
    pub api_version: String,
    pub kind: String,
    /// The kind's plural, where that is irregular.
    pub resource: Option<Label>,
    #[serde(default)]
    pub selector: Selector,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    pub kind: Copied,
    /// The source's namespace, which by default is the subject's.
    /// It is never an expression, or a tenant could choose whose Secret to get.
    pub namespace: Option<Label>,
    pub name: String,
    #[serde(default)]
    pub to: Destination,
    /// The keys of the source's labels that are copied.
    #[serde(default)]
    pub labels: Vec<String>,
    /// The keys of the source's annotations that are copied.
    #[serde(default)]
    pub annotations: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
pub enum Copied {
    Secret,
    ConfigMap,
}

/// Where a copy goes. By default it has the subject's namespace, and the source's name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub namespace: Option<String>,
    pub name: Option<String>,
}
