//! A file in `cases/`: what a cluster holds, and what a rule of the library makes of that.

use chrono::{DateTime, TimeDelta};
use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub upkeep: Upkeep,
    #[serde(default)]
    pub vars: serde_json::Map<String, Value>,
    /// Other projects' kinds.
    #[serde(default)]
    pub kinds: Vec<CustomKind>,
    /// Created before `vars.since`.
    #[serde(default)]
    pub old: Vec<Value>,
    /// Created while the worker runs. One with `as` is sent by that user, and one with `status` is then given it.
    pub new: Vec<Value>,
    /// All of the rule's targets, at least two. `(uid of NAME)` and `(four hours after NAME)` refer to one of `new`.
    made: Vec<Value>,
    /// A merge patch for the first target.
    pub edit: Value,
    /// The path of an object whose deletion takes the last target with it.
    pub last_goes_with: Option<String>,
}

/// What becomes of a target that is edited or deleted, or whose rule goes.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Upkeep {
    /// It is put right, and goes with the rule.
    Repaired,
    /// It comes back, an edit stays, and it outlives the rule.
    IfAbsent,
    /// It stays away, an edit stays, and it outlives the rule.
    Once,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomKind {
    group: String,
    version: String,
    kind: String,
    scope: Option<String>,
}

/// The case `NAME.VARIANT` is one more for the library's file `NAME`.
pub fn file_of(case: &str) -> &str {
    case.split_once('.').map_or(case, |(file, _)| file)
}

impl Case {
    pub fn read(name: &str) -> Self {
        serde_json::from_value(documents(&read(CASES, name)).remove(0)).unwrap()
    }

    /// The targets, given the new objects as they were stored.
    pub fn targets(&self, created: &[Value]) -> Vec<Value> {
        let mut text = json!(self.made).to_string();
        for object in created {
            let field = |name: &str| object["metadata"][name].as_str().unwrap();
            let name = field("name");
            let later = DateTime::parse_from_rfc3339(field("creationTimestamp")).unwrap() + TimeDelta::hours(4);
            let cron = later.format("%-M %-H %-d %-m *").to_string();
            text = text.replace(&format!("(uid of {name})"), &field("uid")[..8]);
            text = text.replace(&format!("(four hours after {name})"), &cron);
        }
        serde_json::from_str(&text).unwrap()
    }
}

impl CustomKind {
    /// It takes any content.
    pub fn definition(&self) -> Value {
        let Self { group, version, kind, scope } = self;
        let plural = (kind.to_lowercase() + "s").replace("cys", "cies");
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": scope.as_deref().unwrap_or("Namespaced"),
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        })
    }
}
