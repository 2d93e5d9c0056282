//! An apply that removes the last member of a map or list leaves null in its place, which a custom resource's schema
//! refuses. So a claim of `{}` or `[]` where we own members takes two applies: one without it, and then one with it.

use serde_json::Value;

use super::lookup::{Lookup, field_of};
use super::special;
use super::surplus::{is_content, our_fields, surplus};
use crate::object::fields::FieldSet;
use crate::object::{Kind, Mode};

/// False for most bodies, which are then applied without a look at the live object.
pub fn may_empty_something(kind: &Kind, body: &Value) -> bool {
    let mut content = body.as_object().into_iter().flatten().filter(|(field, _)| is_content(field));
    special::keeps_empty_values(kind) && content.any(|(_, value)| has_empty_value(value))
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(serde_json::Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

fn has_empty_value(value: &Value) -> bool {
    is_empty(value)
        || value.as_object().is_some_and(|members| members.values().any(has_empty_value))
        || value.as_array().is_some_and(|members| members.iter().any(has_empty_value))
}

/// The body of the first of two applies, if it takes two.
pub fn without_emptied(kind: &Kind, live: &Value, body: &Value, mode: Mode) -> Option<Value> {
    if !may_empty_something(kind, body) {
        return None;
    }
    let mut owned = our_fields(live);
    owned.add_all(&surplus(kind, live, body, mode));
    without_emptied_of(owned, body)
}

/// The same for the manager that has these fields.
pub fn without_emptied_of(mut owned: FieldSet, body: &Value) -> Option<Value> {
    owned.remove("f:metadata");
    let mut first = body.clone();
    remove_emptied(&mut first, &owned);
    (first != *body).then_some(first)
}

fn remove_emptied(claim: &mut Value, owned: &FieldSet) {
    let lookup = Lookup::new(claim, owned);
    let places: Vec<Option<usize>> = owned.children().map(|(name, _)| lookup.place_of(name)).collect();
    for ((name, inside), place) in owned.children().zip(places) {
        if let Some(member) = place.and_then(|place| claim.get_mut(place)) {
            remove_emptied(member, inside);
        } else if let (Some(field), Some(members)) = (field_of(name), claim.as_object_mut())
            && let Some(value) = members.get_mut(field)
        {
            remove_emptied(value, inside);
            if is_empty(value) && inside.has_children() {
                members.remove(field);
            }
        }
    }
}
