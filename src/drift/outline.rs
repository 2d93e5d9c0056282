//! An outline says which fields a claim set, and not what to. It has the claim's shape, with 0 for each value.
//!
//! Our managedFields entry says the same, but a restore loses that. So each target also carries its outline as a mark.

use serde_json::{Map, Value};

use super::lookup::{field_of, keys_of, value_of};
use super::surplus::is_content;
use crate::object::fields::FieldSet;
use crate::object::marks;
use crate::syntax::json;

/// An object's annotations may have 256 KiB in all.
const MAX_BYTES: usize = 32 << 10;
/// A longer value is taken not to be what a list's member is known by.
const MAX_KEY_BYTES: usize = 128;

/// Adds the mark to a body that is about to be applied.
pub fn record_outline(body: &mut Value) {
    let outline = of_body(body);
    if !outline.is_null() {
        body["metadata"]["annotations"][marks::FIELDS] = outline.to_string().into();
    }
}

/// Whether the body has only an identity and marks.
pub fn sets_nothing(body: &Value) -> bool {
    unbounded_outline(body).is_null()
}

/// Null if the body sets nothing or too much.
pub fn of_body(body: &Value) -> Value {
    let outline = unbounded_outline(body);
    if outline.to_string().len() <= MAX_BYTES { outline } else { Value::Null }
}

fn unbounded_outline(body: &Value) -> Value {
    let mut outline = Value::Null;
    for (field, value) in body.as_object().into_iter().flatten().filter(|(field, _)| is_content(field)) {
        outline[field] = outline_of(value);
    }
    for map in ["labels", "annotations"] {
        let keys = body["metadata"][map].as_object().into_iter().flat_map(Map::keys);
        for key in keys.filter(|key| !marks::is_ours(key)) {
            outline["metadata"][map][key] = 0.into();
        }
    }
    outline
}

/// The outline in a live object's mark, or null.
pub fn recorded_in(live: &Value) -> Value {
    let text = live["metadata"]["annotations"][marks::FIELDS].as_str().unwrap_or_default();
    json::parse(text.as_bytes()).unwrap_or_default()
}

fn outline_of(value: &Value) -> Value {
    match value {
        Value::Object(members) => members.iter().map(|(field, value)| (field.clone(), outline_of(value))).collect(),
        Value::Array(members) => members.iter().map(outline_of_member).collect(),
        _ => 0.into(),
    }
}

/// Without the kind's schema, any of a member's own scalars may be a key, so they all stay.
fn outline_of_member(member: &Value) -> Value {
    let keep_if_key = |value: &Value| match value {
        Value::Bool(_) | Value::Number(_) => value.clone(),
        Value::String(text) if text.len() <= MAX_KEY_BYTES => value.clone(),
        _ => outline_of(value),
    };
    match member.as_object() {
        Some(fields) => fields.iter().map(|(field, value)| (field.clone(), keep_if_key(value))).collect(),
        None => keep_if_key(member),
    }
}

/// The outline of the claim that gave us these fields.
pub fn of_fields(fields: &FieldSet) -> Value {
    let mut map = Map::new();
    let mut list = Vec::new();
    for (name, inside) in fields.children() {
        if let Some(field) = field_of(name) {
            map.insert(field.to_owned(), of_fields(inside));
        } else if let Some(keys) = keys_of(name) {
            let mut member = of_fields(inside).as_object().cloned().unwrap_or_default();
            member.extend(keys);
            list.push(member.into());
        } else if let Some(value) = value_of(name) {
            list.push(value);
        }
    }
    if list.is_empty() { map.into() } else { list.into() }
}
