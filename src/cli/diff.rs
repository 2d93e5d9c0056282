//! What an update would change, as a diff of YAML. Fields that are neither claimed nor ours are left out.

use serde_json::{Map, Value};
use similar::TextDiff;

use crate::engine::World;
use crate::object::{Key, marks};
use crate::syntax::{json, yaml};

pub fn of_target(world: World<'_>, key: &Key) -> String {
    let Some(winner) = world.winner(key) else { return String::new() };
    let Some(live) = world.mirror.get(key) else { return String::new() };
    let fields: Value = live.fields().and_then(|entry| json::parse_bounded(entry.as_bytes()).ok()).unwrap_or_default();
    let mut wanted = winner.claim.body.content();
    let mut current = project(&live.value(), &wanted, &fields);
    if key.kind().is_secret() {
        return "(A Secret's data is never read, so it is not compared.)".to_owned();
    }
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

/// Returns the part of `live` that the claim sets, or that an earlier claim set.
fn project(live: &Value, claim: &Value, fields: &Value) -> Value {
    let Some(members) = live.as_object() else { return live.clone() };
    let owned = |name: &str| fields.get(format!("f:{name}"));
    let is_atomic = fields.as_object().is_some_and(Map::is_empty);
    let kept = members.iter().filter(|(name, _)| is_atomic || claim.get(name).is_some() || owned(name).is_some());
    let inner = |name: &str| if is_atomic { fields } else { owned(name).unwrap_or(&Value::Null) };
    Value::Object(kept.map(|(name, value)| (name.clone(), project(value, &claim[name], inner(name)))).collect())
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
