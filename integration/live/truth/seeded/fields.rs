//! An object as a flat map from paths to values, so that two objects can be compared field by field.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// A member of a list that the server merges is named by its key, as in `/spec/ports/53:UDP/name`. Any other list is
/// one value.
pub type Fields = BTreeMap<String, Value>;

pub const REPLICAS: &str = "/spec/replicas";

/// The fields that identify a member of the list with this name, if the server merges the list. A set has none.
pub fn keys_of(list: &str) -> Option<&'static [&'static str]> {
    match list {
        "containers" | "env" | "volumes" | "secrets" | "members" => Some(&["name"]),
        "ports" => Some(&["port", "containerPort", "protocol"]),
        "tags" => Some(&[]),
        _ => None,
    }
}

/// Without status, without metadata other than labels and annotations, and without what the server allocates.
pub fn fields_of(object: &Value) -> Fields {
    let mut content = object.clone();
    content["metadata"] =
        json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    content["status"] = Value::Null;
    let mut fields = Fields::new();
    flatten(&content, "", &mut fields);
    fields.retain(|path, value| !is_allocated(object, path, value));
    fields
}

pub fn without_marks(mut fields: Fields) -> Fields {
    fields.retain(|path, _| !path.contains("/chandler.dev/"));
    fields
}

fn is_allocated(object: &Value, path: &str, value: &Value) -> bool {
    match object["kind"].as_str().unwrap() {
        "Service" if path == "/spec/clusterIP" => value != "None",
        "Service" => path == "/spec/clusterIPs" || path.starts_with("/spec/ipFamil") || path.ends_with("/nodePort"),
        "Job" => path.ends_with("controller-uid") || path.ends_with("job-name"),
        "ClusterRole" => path == "/rules" && object["aggregationRule"].is_object(),
        _ => false,
    }
}

fn flatten(value: &Value, path: &str, fields: &mut Fields) {
    let name = path.rsplit('/').next().unwrap();
    match value {
        Value::Null => {}
        Value::Object(members) if !members.is_empty() => {
            for (name, member) in members {
                flatten(member, &format!("{path}/{name}"), fields);
            }
        }
        Value::Array(members) if keys_of(name).is_some() => {
            for member in members {
                flatten(member, &format!("{path}/{}", identity(name, member)), fields);
            }
        }
        _ => {
            fields.insert(path.to_owned(), value.clone());
        }
    }
}

fn identity(list: &str, member: &Value) -> String {
    if list == "ports" {
        let number = member.get("port").unwrap_or(&member["containerPort"]);
        return format!("{number}:{}", member["protocol"].as_str().unwrap_or("TCP"));
    }
    member.get("name").unwrap_or(member).as_str().unwrap().to_owned()
}

/// Whether `path` is `ancestor` or lies inside it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A line for each path at which the two differ.
pub fn differences(live: &Fields, wanted: &Fields) -> Vec<String> {
    let show = |value: Option<&Value>| value.map_or("absent".to_owned(), Value::to_string);
    let paths = live.keys().chain(wanted.keys().filter(|path| !live.contains_key(*path)));
    paths
        .filter(|path| live.get(*path) != wanted.get(*path))
        .map(|path| format!("{path} is {} and should be {}", show(live.get(path)), show(wanted.get(path))))
        .collect()
}
