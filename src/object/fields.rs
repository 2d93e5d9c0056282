//! Our entry in an object's managedFields, by which drift is judged.
//!
//! Comparing content would misjudge, because the API server normalises values. But a field that somebody edits or
//! removes leaves our entry, so a target has drifted exactly when the entry no longer covers the claim.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};

/// The field manager of every apply.
pub const MANAGER: &str = "chandler";
/// How many distinct entries [`shared`] remembers.
const MAX_SHARED: usize = 16;

/// Our entry, from `metadata.managedFields`.
pub fn ours(managed_fields: &Value) -> Option<Value> {
    let is_ours = |entry: &&Value| entry["manager"] == MANAGER && entry["operation"] == "Apply";
    let entries = managed_fields.as_array()?;
    let mut fields = entries.iter().find(is_ours)?["fieldsV1"].clone();
    for other in entries.iter().filter(|entry| !is_ours(entry)) {
        drop_emptied(&mut fields, &other["fieldsV1"]);
    }
    Some(fields)
}

/// An entry as JSON. The targets of one planner have equal entries, so the latest few are shared.
pub fn shared(entry: &Value) -> Arc<str> {
    static LATEST: Mutex<VecDeque<Arc<str>>> = Mutex::new(VecDeque::new());
    let text = entry.to_string();
    let mut latest = LATEST.lock();
    let place = latest.iter().position(|known| **known == text);
    let known = place.and_then(|place| latest.remove(place));
    let text = known.unwrap_or_else(|| text.into());
    latest.truncate(MAX_SHARED - 1);
    latest.push_front(text.clone());
    text
}

/// A node without children is an atomic value that we own whole, or a map whose every member was taken from us.
/// It is the latter when another manager owns something inside it.
fn drop_emptied(ours: &mut Value, theirs: &Value) {
    let Some(ours) = ours.as_object_mut() else { return };
    ours.retain(|name, node| {
        let inside = &theirs[name];
        if is_empty(node) {
            return is_empty(inside);
        }
        drop_emptied(node, inside);
        true
    });
    // What is left must not look atomic in its turn.
    if ours.is_empty() {
        ours.insert(".".to_owned(), Value::Object(Map::new()));
    }
}

/// Whether our entry still covers every field of `body`. `live` is the object as it is.
pub fn cover(fields: &Value, body: &Value, live: &Value) -> bool {
    match body {
        Value::Object(members) if is_empty(fields) => members
            .iter()
            .all(|(name, value)| is_zero(value) || live.get(name).is_some_and(|live| cover(fields, value, live))),
        Value::Object(members) => members.iter().all(|(name, value)| match fields.get(format!("f:{name}")) {
            Some(node) => cover(node, value, &live[name]),
            None => holds_no_scalar(value),
        }),
        Value::Array(elements) if is_empty(fields) => elements.len() <= live.as_array().map_or(0, Vec::len),
        Value::Array(elements) => elements.iter().all(|element| covers_element(fields, element, live)),
        _ => true,
    }
}

/// List members are named `k:{"port":80}` by their keys, or `v:"text"` by their value.
fn covers_element(fields: &Value, element: &Value, live: &Value) -> bool {
    // A key that the claim leaves out, such as a port's protocol, was defaulted.
    let has_keys = |candidate: &Value, keys: &Value| {
        let Some(keys) = keys.as_object() else { return false };
        keys.iter().all(|(name, value)| candidate.get(name).is_none_or(|own| own == value))
    };
    fields.as_object().into_iter().flatten().any(|(name, node)| {
        let Some((prefix, id)) = name.split_once(':') else { return false };
        let Ok(id) = serde_json::from_str::<Value>(id) else { return false };
        if prefix != "k" {
            return id == *element;
        }
        let live = live.as_array().into_iter().flatten().find(|member| has_keys(member, &id));
        has_keys(element, &id) && cover(node, element, live.unwrap_or(&Value::Null))
    })
}

fn is_empty(node: &Value) -> bool {
    node.as_object().is_none_or(Map::is_empty)
}

/// A value without a scalar in it may be missing from the entry.
fn holds_no_scalar(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(elements) => elements.is_empty(),
        Value::Object(members) => members.values().all(holds_no_scalar),
        _ => false,
    }
}

/// The API server leaves these out when it stores an object.
fn is_zero(value: &Value) -> bool {
    holds_no_scalar(value) || *value == "" || *value == false || *value == 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn covered(entry: Value, other: Value, body: Value, live: Value) -> bool {
        let managed = json!([
            {"manager": "chandler", "operation": "Apply", "fieldsV1": entry},
            {"manager": "kubectl-edit", "operation": "Update", "fieldsV1": other},
        ]);
        cover(&ours(&managed).unwrap(), &body, &live)
    }

    #[test]
    fn normalised_values_and_vanished_empties_are_not_drift() {
        let entry = json!({"f:spec": {"f:hard": {"f:cpu": {}}}});
        let body = json!({"spec": {"hard": {"cpu": "0.5"}, "egress": []}});
        assert!(covered(entry, json!({}), body, json!({"spec": {"hard": {"cpu": "500m"}}})));
    }

    #[test]
    fn an_edited_field_is_drift_and_an_added_one_is_not() {
        let body = json!({"data": {"a": "1", "b": "2"}});
        let both = json!({"f:data": {"f:a": {}, "f:b": {}}});
        let only_a = json!({"f:data": {"f:a": {}}});
        assert!(covered(both, json!({"f:data": {"f:c": {}}}), body.clone(), body.clone()));
        assert!(!covered(only_a, json!({"f:data": {"f:b": {}}}), body.clone(), body));
    }

    #[test]
    fn a_map_that_lost_its_only_member_is_not_mistaken_for_an_atomic_one() {
        let entry = json!({"f:spec": {}});
        let body = json!({"spec": {"retry": 3}});
        assert!(covered(entry.clone(), json!({}), body.clone(), body.clone()));
        assert!(!covered(
            entry.clone(),
            json!({"f:spec": {"f:retry": {}}}),
            body.clone(),
            json!({"spec": {"retry": 9}})
        ));
        assert!(!covered(entry, json!({}), body, json!({"spec": {}})));
    }

    #[test]
    fn list_members_are_found_by_their_keys() {
        let entry = json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}});
        let live = json!({"ports": [{"port": 80, "protocol": "TCP"}]});
        assert!(covered(entry.clone(), json!({}), json!({"ports": [{"port": 80}]}), live.clone()));
        assert!(!covered(entry.clone(), json!({}), json!({"ports": [{"port": 80, "name": "web"}]}), live.clone()));
        assert!(!covered(entry, json!({}), json!({"ports": [{"port": 80}, {"port": 443}]}), live));
    }
}
