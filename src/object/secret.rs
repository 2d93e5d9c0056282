//! Keeping Secret data out of everything that is stored or emitted.

use serde_json::Value;

use super::Kind;

/// What stands in the place of a value.
pub const REDACTED: &str = "(redacted)";

/// Annotations in which tools repeat a Secret's data, besides kubectl's and any other with `last-applied` in its key.
const REPEATING: &[&str] =
    &["kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "openshift.io/token-secret.value"];

/// Reduces a Secret to its metadata, which is also all that a listing of Secrets returns.
/// Its type stays only if the kind's detail asks for it.
pub fn strip(kind: &Kind, secret: &mut Value) {
    let keeps_type = kind.detail().secret_type;
    if let Some(map) = secret.as_object_mut() {
        map.retain(|key, _| {
            matches!(key.as_str(), "apiVersion" | "kind" | "metadata") || (keeps_type && key == "type")
        });
    }
    let Some(metadata) = secret.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !repeats_data(key));
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}

pub fn repeats_data(annotation: &str) -> bool {
    REPEATING.contains(&annotation) || annotation.contains("last-applied")
}

/// Whether a whole Secret has each of these keys with its value. Line breaks mean nothing in base64.
pub fn holds(secret: &Value, data: &Value) -> bool {
    let packed = |value: &Value| value.as_str().unwrap_or_default().replace(['\r', '\n'], "");
    let mut wanted = data.as_object().into_iter().flatten();
    wanted.all(|(key, value)| secret["data"].get(key).is_some_and(|live| packed(live) == packed(value)))
}

/// Hides the values of a Secret that a planner composed, and keeps its keys.
pub fn redact(secret: &mut Value) {
    for field in ["data", "stringData"] {
        if let Some(data) = secret.get_mut(field).and_then(Value::as_object_mut) {
            for value in data.values_mut() {
                *value = REDACTED.into();
            }
        }
    }
}
