//! What an update would change, as a diff of YAML. Fields that it would neither set nor remove are left out.

use serde_json::{Map, Value};
use similar::TextDiff;

use super::live::namespace_of;
use super::template;
use crate::drift::{self, patch::Host};
use crate::engine::World;
use crate::object::fields::FieldSet;
use crate::object::{Claimant, Key, Mode, Object, marks, name};
use crate::planners::Claim;
use crate::syntax::{json, yaml};

const SECRET: &str = "(A Secret's data is never shown.)";
/// How much of a new object is shown.
const MAX_NEW_LINES: usize = 40;

#[derive(Default)]
struct Sides {
    current: Value,
    wanted: Value,
}

pub fn of_target(world: World<'_>, key: &Key) -> String {
    let Some(winner) = world.winner(key) else { return String::new() };
    let Some(live) = world.mirror.get(key) else { return String::new() };
    let claim = &winner.claim;
    if key.kind().is_secret() && !key.is_patch() {
        return SECRET.to_owned();
    }
    let is_written = claim.policy.mode.keeps_content() || (key.is_patch() && world.own(key).is_none());
    let Sides { mut current, mut wanted } = match claim {
        _ if !is_written => Sides::default(),
        _ if key.is_patch() => sides_of_patch(world, claim, live),
        _ => sides_of_object(claim, live),
    };
    drop_marks(&mut wanted);
    drop_marks(&mut current);
    if wanted == current {
        return "(Only chandler's own marks change.)".to_owned();
    }
    unified(&current, &wanted)
}

/// How two configs' claims on one target differ, or None if they do not.
pub fn between_claims(old: World<'_>, new: World<'_>, key: &Key) -> Option<String> {
    let (old, new) = old.winner(key).zip(new.winner(key))?;
    let [mut before, mut after] = [old, new].map(|winner| shown_claim(&winner.claim, &winner.claimant));
    if before["chandler"] == after["chandler"] {
        json::take(&mut before, "chandler");
        json::take(&mut after, "chandler");
    }
    if before != after {
        let hides_change = key.kind().is_secret() && old.claim.body.hash != new.claim.body.hash;
        Some(unified(&before, &after) + if hides_change { SECRET } else { "" })
    } else if old.claim.body.hash == new.claim.body.hash {
        None
    } else if key.kind().is_secret() {
        Some(SECRET.to_owned())
    } else {
        Some("(Only its source changes, or which of its fields are ignored.)".to_owned())
    }
}

/// The claim's content, with who makes it and how it is kept.
fn shown_claim(claim: &Claim, claimant: &Claimant) -> Value {
    let mut shown = if claim.target.is_patch() { claim.object() } else { claim.body.content() };
    if claim.target.kind().is_secret() {
        json::take(&mut shown, "data");
        json::take(&mut shown, "stringData");
    }
    drop_marks(&mut shown);
    let options = &mut shown["chandler"];
    options["claimedBy"] = claimant.planner.as_str().into();
    options["onRelease"] = <&str>::from(claim.policy.on_release).into();
    options["mode"] = match claim.policy.mode {
        Mode::Repair => "repair",
        Mode::Enforce => "enforce",
        Mode::IfAbsent => "ifAbsent",
        Mode::Once => "once",
    }
    .into();
    shown
}

fn unified(current: &Value, wanted: &Value) -> String {
    let render =
        |side: &Value| if side.as_object().is_some_and(Map::is_empty) { String::new() } else { yaml::write(side) };
    let old = render(current);
    let new = render(wanted);
    let diff = TextDiff::from_lines(&old, &new);
    let text = diff.unified_diff().context_radius(3).to_string();
    text.lines()
        .skip(1)
        .map(|line| if line.starts_with("@@") { "...\n".to_owned() } else { format!("{line}\n") })
        .collect()
}

/// What a target that is to be created would hold, besides its identity and our marks.
pub fn of_new_target(world: World<'_>, key: &Key) -> String {
    if key.kind().is_secret() {
        return SECRET.to_owned();
    }
    let Some(winner) = world.winner(key) else { return String::new() };
    let mut content = winner.claim.body.content();
    drop_marks(&mut content);
    if content.as_object().is_none_or(Map::is_empty) {
        return String::new();
    }
    let mut lines: Vec<String> = yaml::write(&content).lines().map(|line| format!("+{line}")).collect();
    if lines.len() > MAX_NEW_LINES {
        let rest = lines.split_off(MAX_NEW_LINES);
        // Objects that differ only further down must not look equal.
        let digest = name::digest([template::of(&rest.join("\n"), namespace_of(world, key))]);
        lines.push(format!("... and {} more lines, with the digest {}; -o yaml prints them", rest.len(), &digest[..8]));
    }
    lines.join("\n")
}

fn sides_of_object(claim: &Claim, live: &Object) -> Sides {
    let value = live.value();
    let mut wanted = claim.body.content();
    drift::leave_out_controllers_fields(live.key.kind(), &mut wanted);
    drift::keep_live_values(&claim.body.filling, claim.policy.mode, &value, &mut wanted);
    let removable = drift::removable_fields(live, &wanted, claim.policy.mode);
    Sides { current: project(&value, &wanted, Some(&removable), Some(&live.owners().others())), wanted }
}

fn sides_of_patch(world: World<'_>, claim: &Claim, live: &Object) -> Sides {
    let value = live.value_with_entries();
    let host = Host::new(&claim.target, &world.setup.settings.instance, &value);
    let wanted = host.content_after(&claim.body.patch(), claim.policy.mode);
    let current = project(&value, &wanted, host.owned_fields().as_ref(), None);
    Sides { current, wanted }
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
