//! The `rules` section, as written.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::object::{Generator, IgnoredPath, KindSpec, Mode, OnRelease, Selector};
use crate::planners::rollout::WrittenRollout;
use crate::settings::{ConditionType, ConfigFile, Label, Located, Patterns};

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
    pub subjects: Located<MapOrList<Subjects, Vec<Subjects>>>,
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
    pub patches: Vec<Located<Value>>,
    #[serde(default)]
    pub target_namespaces: Patterns,
    /// If this is unset, kinds that hold data are kept, and others deleted.
    pub on_release: Option<OnRelease>,
    #[serde(default)]
    pub adopt: bool,
    /// Of its objects and copies.
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub paused: bool,
    pub status_condition: Option<ConditionType>,
    pub rollout: Option<WrittenRollout>,
}

/// A key that takes either. An untagged enum would lose the line and the cause of an error inside.
#[derive(Debug, Clone, PartialEq)]
pub enum MapOrList<M, L> {
    Map(M),
    List(L),
}

impl<'de, M: Deserialize<'de>, L: Deserialize<'de>> Deserialize<'de> for MapOrList<M, L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherVisitor<M, L>(PhantomData<(M, L)>);
        impl<'de, M: Deserialize<'de>, L: Deserialize<'de>> Visitor<'de> for EitherVisitor<M, L> {
            type Value = MapOrList<M, L>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map or a list")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                M::deserialize(MapAccessDeserializer::new(map)).map(MapOrList::Map)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                L::deserialize(SeqAccessDeserializer::new(list)).map(MapOrList::List)
            }
        }
        deserializer.deserialize_any(EitherVisitor(PhantomData))
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    pub name: Located<String>,
    pub expression: Located<String>,
}

/// What an object, a copy or a patch has under `chandler`. It is never sent.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a map, like {mode: enforce}")]
pub struct Options {
    pub mode: Option<Mode>,
    pub on_release: Option<OnRelease>,
    /// These two are expressions, of which `true` and `false` are not texts in YAML.
    pub when: Option<Value>,
    pub wait_for: Option<Value>,
    pub ignore: Vec<IgnoredPath>,
    pub generate: BTreeMap<String, Generator>,
    pub append: Option<Value>,
    pub force: bool,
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
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Copy {
    pub kind: Copied,
    /// The source's namespace, which by default is the subject's.
    /// It is never an expression, or a tenant could choose whose Secret to get.
    pub namespace: Option<Label>,
    /// The one source. Without it, the sources are those with these labels and of this type.
    pub name: Option<String>,
    pub selector: Option<Selector>,
    pub source_type: Option<String>,
    #[serde(default)]
    pub to: Destination,
    /// The keys of the source's data that are copied, each with its new name if this is a map.
    pub keys: Option<MapOrList<BTreeMap<String, String>, Vec<String>>>,
    /// The copy's type.
    pub r#type: Option<String>,
    #[serde(default)]
    pub chandler: Options,
    /// The keys of the source's labels that are copied. In these and the next, `*` stands for any text.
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
