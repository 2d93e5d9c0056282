//! The `rules` section, as written. The comments on its keys are also their descriptions in the schema and the CRD.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::object::{Generator, IgnoredPath, KindSpec, Mode, OnRelease, Selector};
use crate::planners::rollout::WrittenRollout;
use crate::settings::{ConditionType, ConfigFile, Label, Located, Patterns};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Rules(pub Vec<Rule>);

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// The file that has the rule. Whoever reads the file sets it.
    #[serde(skip)]
    pub file: ConfigFile,
    /// Unique. It appears in marks, results and metrics.
    pub name: Located<Label>,
    /// The subjects, for each of which the targets are made: a kind with an optional selector, or a list of these.
    #[serde(rename = "for")]
    pub subjects: Located<MapOrList<Subjects, Vec<Subjects>>>,
    /// Named CEL expressions, read as `variables.NAME`. Each may use those above it.
    #[serde(default)]
    pub variables: Vec<Variable>,
    /// A CEL expression over the subject, `object`, that must be true.
    pub when: Option<Located<String>>,
    /// A CEL expression for a list or a map. Objects, copies, patches and entities are made once for each `item`.
    pub for_each: Option<Located<String>>,
    /// The kinds that `lookup()` may read, like configmaps/v1 or deployments.apps/v1.
    #[serde(default)]
    pub lookups: Vec<KindSpec>,
    /// The objects that each subject gets, as manifests with ${…} for CEL expressions. A Secret's value that is spelled
    /// out here is as readable as the rule: use `chandler.generate` or `copy`.
    #[serde(default)]
    #[schemars(schema_with = "templates_schema")]
    pub objects: Vec<Located<Value>>,
    /// Secrets and ConfigMaps to copy. A copy follows its source, and a Secret's data is never kept.
    #[serde(default)]
    pub copy: Vec<Located<Copy>>,
    /// Fields in other people's objects, each as a manifest with just those fields.
    #[serde(default)]
    #[schemars(schema_with = "templates_schema")]
    pub patches: Vec<Located<Value>>,
    /// Backstage entities for the catalog, each a Domain, Group, Resource or System, with ${…} for CEL expressions.
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Map<String, Value>>")]
    pub entities: Vec<Located<Value>>,
    /// Namespaces other than the subject's that targets may be in. `*` stands for any text.
    #[serde(default)]
    pub target_namespaces: Patterns,
    /// What happens to a target that is no longer wanted. Unset, kinds that hold data are kept, and others deleted.
    pub on_release: Option<OnRelease>,
    /// Take over an object that is in the way.
    #[serde(default)]
    pub adopt: bool,
    /// How strictly objects and copies are kept. repair, the default: edits are undone. enforce: added fields go too.
    /// ifAbsent: made whenever missing. once: made one time.
    #[serde(default)]
    pub mode: Mode,
    /// Write and release nothing on its account.
    #[serde(default)]
    pub paused: bool,
    /// The type of a condition, like Provisioned, that says on each subject whether its targets are as claimed.
    pub status_condition: Option<ConditionType>,
    /// Gives a change to the subjects in waves.
    pub rollout: Option<WrittenRollout>,
}

/// A key that takes either. An untagged enum would lose the line and the cause of an error inside.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[schemars(untagged)]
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

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    /// What follows `variables.` in an expression.
    pub name: Located<String>,
    /// In CEL.
    pub expression: Located<String>,
}

/// What an object, a copy or a patch has under `chandler`. It is never sent.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a map, like {mode: enforce}")]
pub struct Options {
    /// In the place of the rule's.
    pub mode: Option<Mode>,
    /// In the place of the rule's.
    pub on_release: Option<OnRelease>,
    /// A CEL expression. False: this target is not claimed, and so is released.
    #[schemars(extend("type" = ["string", "boolean", "null"]))]
    pub when: Option<Value>,
    /// A CEL expression. False: this target is not created yet, and one that exists is left as it is.
    #[schemars(extend("type" = ["string", "boolean", "null"]))]
    pub wait_for: Option<Value>,
    /// In an object: paths, like spec.replicas, that are set at creation and are then somebody else's.
    pub ignore: Vec<IgnoredPath>,
    /// In a Secret: keys that get a random value, which is in no event, log or plan.
    pub generate: BTreeMap<String, Generator>,
    /// In a patch: members to keep in a list that the API server treats as one value.
    pub append: Option<Value>,
    /// In a patch: take a field that somebody else has set differently.
    pub force: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subjects {
    /// Like v1 or apps/v1.
    pub api_version: String,
    /// Like Namespace.
    pub kind: String,
    /// The kind's plural, where that is irregular.
    pub resource: Option<Label>,
    /// Labels that a subject has: a string as for `kubectl -l`, or a label selector. Unset, every object of the kind is
    /// one.
    #[serde(default)]
    pub selector: Selector,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Copy {
    /// The source's kind, and the copy's.
    pub kind: Copied,
    /// The source's namespace, which by default is the subject's.
    /// It is never an expression, or a tenant could choose whose Secret to get.
    pub namespace: Option<Label>,
    /// The one source. Without it, the sources are chosen by selector and sourceType.
    pub name: Option<String>,
    /// The labels of the sources.
    pub selector: Option<Selector>,
    /// The type of the source Secrets.
    pub source_type: Option<String>,
    /// Where the copy goes. By default it has the subject's namespace, and the source's name.
    #[serde(default)]
    pub to: Destination,
    /// The keys of the source's data that are copied, each with its new name if this is a map.
    pub keys: Option<MapOrList<BTreeMap<String, String>, Vec<String>>>,
    /// The copy's type. Unset, the source's.
    pub r#type: Option<String>,
    /// Options for this copy.
    #[serde(default)]
    pub chandler: Options,
    /// The keys of the source's labels that are copied. In these and the next, `*` stands for any text.
    #[serde(default)]
    pub labels: Vec<String>,
    /// The keys of the source's annotations that are copied.
    #[serde(default)]
    pub annotations: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::IntoStaticStr, JsonSchema)]
pub enum Copied {
    Secret,
    ConfigMap,
}

/// Where a copy goes. By default it has the subject's namespace, and the source's name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// It may have ${…}.
    pub namespace: Option<String>,
    /// It may have ${…}.
    pub name: Option<String>,
}

/// A template has any keys besides these, and an expression may stand for any value.
fn templates_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut options = generator.subschema_for::<Option<Options>>();
    options.insert("description".to_owned(), "Options for this target. They are never sent.".into());
    let metadata = json_schema!({
        "description": "The target's name, and those parts of its metadata that a rule may set.",
        "type": "object",
        "required": ["name"],
        "additionalProperties": false,
        "properties": {
            "name": {"type": "string", "description": "It may have ${…}."},
            "namespace": {"type": ["string", "null"], "description": "Unset, the subject's. Empty for a cluster-scoped custom kind."},
            "labels": {"description": "A map, or an expression for one."},
            "annotations": {"description": "A map, or an expression for one."},
        },
    });
    let template = json_schema!({
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "properties": {
            "apiVersion": {"type": "string", "description": "The target's, without expressions."},
            "kind": {"type": "string", "description": "The target's, without expressions."},
            "metadata": metadata,
            "chandler": options,
        },
        "additionalProperties": true,
    });
    json_schema!({"type": "array", "items": template})
}
