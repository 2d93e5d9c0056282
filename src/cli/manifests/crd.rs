//! `manifests crd`: the CustomResourceDefinition of Rule objects, from the types that read a config's rules.

use serde_json::{Map, Value, json};

use super::schema;
use crate::object::{Key, Kind};
use crate::protocol::RuleStatus;
use crate::syntax::json;

const DESCRIPTION: &str = "A Rule says which objects and fields should exist for each object of some kind. \
    Whoever may write one has all the permissions of chandler's worker. \
    A Rule is no Secret: a value that is spelled out in it is as readable as the Rule, and travels with its events. \
    For a Secret's data use `chandler.generate` or `copy`, whose values never leave the Secrets.";
const SPEC_DESCRIPTION: &str = "A rule as in chandler's config, less its name. It is no Secret: \
    use `chandler.generate` or `copy` for a value that its readers must not see.";
const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

pub fn object() -> Value {
    let kind = Kind::rule();
    let column = |name: &str, ty: &str, path: &str| json!({"name": name, "type": ty, "jsonPath": path});
    let of_ready = |field: &str| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let only_when_wide = |mut column: Value| {
        column["priority"] = 1.into();
        column
    };
    let version = json!({
        "name": kind.version(),
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            column("Ready", "string", &of_ready("status")),
            column("Reason", "string", &of_ready("reason")),
            column("Subjects", "integer", ".status.subjects"),
            column("Targets", "integer", ".status.targets"),
            column("Attention", "integer", ".status.attention"),
            column("Wave", "string", ".status.wave"),
            column("Age", "date", ".metadata.creationTimestamp"),
            only_when_wide(column("Revision", "string", ".status.revision")),
            only_when_wide(column("Message", "string", &of_ready("message"))),
        ],
        "schema": {"openAPIV3Schema": root_schema()},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": Key::of_rule_crd().name()},
        "spec": {
            "group": kind.group(),
            "scope": "Cluster",
            "names": {"kind": kind.name(), "listKind": "RuleList", "plural": kind.plural(), "singular": "rule"},
            "versions": [version],
        },
    })
}

fn root_schema() -> Value {
    let mut spec = structural(&schema::of_rule_spec(), false);
    spec["description"] = SPEC_DESCRIPTION.into();
    let mut status = structural(&schema::of::<RuleStatus>(), false);
    status["description"] = "Only a worker with write access writes it.".into();
    // Without these, Argo CD and Flux would call a Rule healthy that no worker has seen.
    let message = "No worker has seen it yet. One needs cluster.access: write and ruleObjects.enabled.";
    let unseen = json!({"type": "Ready", "status": "Unknown", "reason": "Unseen", "message": message});
    status["default"] = json!({"observedGeneration": -1, "conditions": [unseen]});
    let name = json!({"type": "string", "maxLength": 63, "pattern": "^[a-z0-9-]+$"});
    json!({
        "description": DESCRIPTION,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": name}},
            "spec": spec,
            "status": status,
        },
    })
}

/// Converts a JSON Schema into the subset that a CRD takes, in which a value has one type or is not typed at all.
/// It has no defaults, which would change a rule's revision.
/// `is_in_untyped_list`: the API server does not look for unknown keys in the items of such a list.
fn structural(schema: &Value, is_in_untyped_list: bool) -> Value {
    let mut merged = Map::new();
    let mut types = Vec::new();
    merge_alternatives(schema, &mut merged, &mut types);
    let merged = Value::Object(merged);
    let mut converted = json!({});
    for (keyword, value) in merged.as_object().into_iter().flatten() {
        if ["description", "required", "enum", "pattern", "minimum"].contains(&keyword.as_str())
            || keyword.starts_with("x-kubernetes-")
        {
            converted[keyword] = value.clone();
        }
    }
    let is_typed = types.len() == 1;
    if is_typed {
        converted["type"] = types[0].clone();
    }
    if !is_typed || merged["additionalProperties"] == true {
        converted[KEEPS_UNKNOWN] = true.into();
    }
    for (key, property) in merged["properties"].as_object().into_iter().flatten() {
        let is_required = json::items(&merged, "/required").contains(&key.as_str().into());
        converted["properties"][key] = keeping_null_unless(is_required, structural(property, false));
    }
    if merged["additionalProperties"].is_object() {
        converted["additionalProperties"] =
            keeping_null_unless(false, structural(&merged["additionalProperties"], false));
    }
    if !merged["items"].is_null() {
        converted["items"] = structural(&merged["items"], !is_typed);
    }
    if merged["additionalProperties"] == false && (!is_typed || is_in_untyped_list) {
        converted["anyOf"] = each_set_of_keys(&merged).into();
    }
    converted
}

/// Gathers the keywords of a schema and of its alternatives, and their types other than null.
fn merge_alternatives(schema: &Value, merged: &mut Map<String, Value>, types: &mut Vec<Value>) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        match keyword.as_str() {
            "anyOf" | "oneOf" => {
                for alternative in listed {
                    merge_alternatives(alternative, merged, types);
                }
            }
            "type" => {
                let new: Vec<Value> =
                    listed.iter().filter(|ty| *ty != "null" && !types.contains(ty)).cloned().collect();
                types.extend(new);
            }
            "properties" => {
                if let Value::Object(known) = merged.entry("properties").or_insert(json!({})) {
                    known.extend(value.as_object().cloned().unwrap_or_default());
                }
            }
            "const" | "enum" => {
                if let Value::Array(values) = merged.entry("enum").or_insert(json!([])) {
                    values.extend(listed.iter().filter(|value| !value.is_null()).cloned());
                }
            }
            _ => _ = merged.insert(keyword.clone(), value.clone()),
        }
    }
}

/// The API server would drop a key without a value, and a `selector:` that a template left empty would select everything.
fn keeping_null_unless(is_required: bool, mut schema: Value) -> Value {
    if !is_required {
        schema["nullable"] = true.into();
    }
    schema
}

/// A value that is not typed keeps unknown keys. To refuse a typo there, it has to match one of these: a set of the
/// known keys, and no more keys than that.
fn each_set_of_keys(schema: &Value) -> Vec<Value> {
    let required = json::items(schema, "/required");
    let mut sets = vec![required.to_vec()];
    let keys = schema["properties"].as_object().into_iter().flatten().map(|(key, _)| Value::from(key.as_str()));
    for key in keys.filter(|key| !required.contains(key)) {
        let with_key: Vec<Vec<Value>> =
            sets.iter().map(|set| [set.as_slice(), std::slice::from_ref(&key)].concat()).collect();
        sets.extend(with_key);
    }
    let only = |set: Vec<Value>| match set.len() {
        0 => json!({"maxProperties": 0}),
        count => json!({"maxProperties": count, "required": set}),
    };
    sets.into_iter().map(only).collect()
}
