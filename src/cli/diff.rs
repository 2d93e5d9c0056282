//! What an update would change, as a diff of YAML. Fields that it would neither set nor remove are left out.

use serde_json::{Map, Value};
use similar::TextDiff;

use crate::drift;
use crate::engine::World;
use crate::object::fields::FieldSet;
use crate::object::{Key, marks};
use crate::syntax::{json, yaml};

pub fn of_target(world: World<'_>, key: &Key) -> String {
    let Some(winner) = world.winner(key) else { return String::new() };
    let Some(live) = world.mirror.get(key) else { return String::new() };
    if key.kind().is_secret() {
        return "(A Secret's data is never shown.)".to_owned();
    }
    let mut wanted = winner.claim.body.content();
    drift::leave_out_controllers_fields(key.kind(), &mut wanted);
    let removable = drift::removable_fields(live, &wanted, winner.claim.policy.mode);
    let mut current = project(&live.value(), &wanted, Some(&removable), Some(&live.owners().others()));
    drop_marks(&mut wanted);
    drop_marks(&mut current);
    if wanted == current {
        return "(Only chandler's own marks change.)".to_owned();
    }
    let render =
        |side: &Value| if side.as_object().is_some_and(Map::is_empty) { String::new() } else { yaml::write(side) };
    let old = render(&current);
    let new = render(&wanted);
    let diff = TextDiff::from_lines(&old, &new);
    let text = diff.unified_diff().context_radius(3).to_string();
    text.lines()
        .skip(1)
        .map(|line| if line.starts_with("@@") { "...\n".to_owned() } else { format!("{line}\n") })
        .collect()
}

/// Returns the part of `live` that the claim sets, or that a write would remove.
fn project(live: &Value, claim: &Value, removable: Option<&FieldSet>, others: Option<&FieldSet>) -> Value {
    let Some(members) = live.as_object() else { return live.clone() };
    let mut projected = Map::new();
    for (field, value) in members {
        let name = format!("f:{field}");
        let removable = removable.and_then(|fields| fields.get(&name));
        let others = others.and_then(|fields| fields.get(&name));
        if claim.get(field).is_none() && removable.is_none() {
            continue;
        }
        let is_owned_whole = removable.or(others).is_some_and(FieldSet::is_empty);
        let part = if is_owned_whole { value.clone() } else { project(value, &claim[field], removable, others) };
        projected.insert(field.clone(), part);
    }
    projected.into()
}

fn drop_marks(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|_, member| {
        let Some(map) = member.as_object_mut() else { return true };
        map.retain(|name, _| !marks::is_ours(name));
        !map.is_empty()
    });
    if metadata.is_empty() {
        json::take(object, "metadata");
    }
}
