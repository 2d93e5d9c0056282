//! Where a target differs from its claim.
//!
//! Content alone would misjudge, because the API server and its webhooks rewrite values: `1000` comes back as `1k`.
//! So a value is right while it is in our managedFields entry, which it leaves when somebody edits or removes it.
//! An empty value may be missing from the entry without any edit, so there the content and the other entries decide.

use serde_json::{Map, Value};

use super::lookup::{Lookup, extend_path, field_of, fill_in_default_keys, keys_of, name_of_field, paths_in};
use super::{kept, special, surplus};
use crate::object::fields::FieldSet;
use crate::object::{Filling, Kind, Mode, Object, marks};

/// A claim, as far as drift is concerned.
pub struct Wanted<'a> {
    pub content: Value,
    pub mode: Mode,
    /// The copy of a Secret, whose data and type are not in `content`.
    pub is_copy: bool,
    pub filling: &'a Filling,
}

/// The paths at which a target that was last written for this claim no longer agrees with it.
pub fn drifted_paths(Wanted { mut content, mode, is_copy, filling }: Wanted<'_>, object: &Object) -> Vec<String> {
    let claims_nothing = !is_copy && filling.generated.is_empty() && content.as_object().is_some_and(Map::is_empty);
    if mode == Mode::Repair && claims_nothing {
        return Vec::new();
    }
    let kind = object.key.kind();
    let live = object.value();
    let ours = object.owners().ours();
    let others = object.owners().others();
    // A claim that was created by POST, and is enforced later, has no entry of ours. Any entry will show the additions.
    let is_judged_by_others = claims_nothing && !others.is_empty();
    if ours.is_empty() && !is_judged_by_others {
        // Our entry has at least the marks. Without it, nothing shows what has been edited.
        return vec!["metadata.managedFields".to_owned()];
    }
    let mut paths = Vec::new();
    if is_copy && !add_copied_fields(&mut content, &ours, &live) {
        paths.push("data".to_owned());
    }
    special::leave_out_controllers_fields(kind, &mut content);
    filling.leave_out_ignored(&mut content);
    paths.extend(lost_paths(kind, &mut content, &live, &ours, &others));

    // Ours count as additions too: a write may have been cut off between seizing a field and removing it.
    let mut all = others;
    all.add_all(&ours);
    paths.extend(kept::missing_keys(filling, &all).map(|key| format!("data.{key}")));
    if mode == Mode::Enforce {
        kept::keep_live_values(filling, mode, &live, &mut content);
        all.remove_all(&kept::plain_fields(filling));
        paths.extend(paths_in(&surplus::additions(kind, &all, &content), ""));
        if object.unmanaged {
            paths.push(format!("metadata.annotations.{}", marks::UNMANAGED));
        }
    }
    paths
}

/// The paths of the content that the manager who has applied it no longer owns. The content gets the keys that
/// the API server has defaulted.
pub(super) fn lost_paths(
    kind: &Kind,
    content: &mut Value,
    live: &Value,
    ours: &FieldSet,
    others: &FieldSet,
) -> Vec<String> {
    let mut comparison = Comparison { kind, paths: Vec::new() };
    fill_in_default_keys(content, ours);
    comparison.check_map(Place { path: "", live, ours: Some(ours), others: Some(others) }, content);
    comparison.paths
}

/// Takes a copy's keys from our entry. Reports whether they are as many as it was given.
fn add_copied_fields(content: &mut Value, ours: &FieldSet, live: &Value) -> bool {
    let keys = ours.get("f:data").into_iter().flat_map(FieldSet::children).filter_map(|(name, _)| field_of(name));
    let data: Map<String, Value> = keys.map(|key| (key.to_owned(), "".into())).collect();
    let given = live["metadata"]["annotations"][marks::COPIED_KEYS].as_str().and_then(|count| count.parse().ok());
    let is_whole = given == Some(data.len());
    content["data"] = data.into();
    content["type"] = "".into();
    is_whole
}

/// One path in the live object and in the two sets of owners.
#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a str,
    live: &'a Value,
    ours: Option<&'a FieldSet>,
    others: Option<&'a FieldSet>,
}

struct Comparison<'a> {
    kind: &'a Kind,
    paths: Vec<String>,
}

impl Comparison<'_> {
    fn check(&mut self, place: Place<'_>, claimed: &Value) {
        let is_right = match (claimed, place.ours) {
            (Value::Null, _) => true,
            (_, Some(ours)) if ours.is_empty() => self.is_still_there(claimed, place.live),
            // Somebody else has set the value as a whole.
            (_, None) if place.others.is_some_and(FieldSet::is_empty) => is_hollow(claimed) && is_hollow(place.live),
            (Value::Object(members), _) if !members.is_empty() => return self.check_map(place, claimed),
            (Value::Array(members), Some(ours)) => return self.check_list(place, members, claimed, ours),
            // What others put into an empty map or list that is merged by its members is theirs to add.
            (Value::Object(_), _) => place.ours.is_some() || place.others.is_some() || !place.live.is_null(),
            (Value::Array(members), None) => {
                members.is_empty() && (!place.live.is_null() || !special::keeps_empty_values(self.kind))
            }
            _ => false,
        };
        if !is_right {
            self.paths.push(place.path.to_owned());
        }
    }

    fn check_map(&mut self, place: Place<'_>, claimed: &Value) {
        for (field, claimed) in claimed.as_object().into_iter().flatten() {
            let name = name_of_field(field);
            let ours = place.ours.and_then(|ours| ours.get(&name));
            let others = place.others.and_then(|others| others.get(&name));
            self.check(
                Place { path: &extend_path(place.path, &name), live: &place.live[field], ours, others },
                claimed,
            );
        }
    }

    fn check_list(&mut self, place: Place<'_>, members: &[Value], claimed: &Value, ours: &FieldSet) {
        let in_claim = Lookup::new(claimed, ours);
        let in_live = Lookup::new(place.live, ours);
        let mut is_ours = vec![false; members.len()];
        for (name, inside) in ours.children() {
            let Some(index) = in_claim.place_of(name) else { continue };
            is_ours[index] = true;
            if let Some(mut member) = members[index].as_object().cloned() {
                // A key that was defaulted is in the member's name, and not among its fields.
                let keys = keys_of(name).unwrap_or_default();
                member.retain(|field, _| !keys.contains_key(field));
                let live = in_live.find(name).unwrap_or(&Value::Null);
                let others = place.others.and_then(|others| others.get(name));
                let path = &extend_path(place.path, name);
                self.check_map(Place { path, live, ours: Some(inside), others }, &member.into());
            }
        }
        if is_ours.contains(&false) {
            self.paths.push(place.path.to_owned());
        }
    }

    /// For a leaf of our entry, which is also what a map or list is left as when its members are all removed.
    fn is_still_there(&self, claimed: &Value, live: &Value) -> bool {
        let may_be_left_out = |value: &Value| is_zero(value) && !special::keeps_empty_values(self.kind);
        match claimed {
            Value::Object(members) => {
                members.keys().any(|field| live.get(field).is_some()) || members.values().all(may_be_left_out)
            }
            Value::Array(members) => members.len() <= live.as_array().map_or(0, Vec::len),
            _ => !live.is_null() || is_zero(claimed) || !special::clears_fields_silently(self.kind),
        }
    }
}

/// Whether it holds no scalar and no member of a list.
pub(super) fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(members) => members.is_empty(),
        Value::Object(members) => members.values().all(is_hollow),
        _ => false,
    }
}

/// The API server leaves these out when it stores a built-in kind.
fn is_zero(value: &Value) -> bool {
    is_hollow(value) || *value == "" || *value == false || *value == 0
}

/// The paths outside metadata at which applying `body` would change `live`, a whole object. It goes by content, and
/// so may also name a value that the API server has only rewritten.
pub fn changed_paths(body: &Value, live: &Value) -> Vec<String> {
    fn collect(path: &str, claimed: &Value, live: &Value, paths: &mut Vec<String>) {
        match claimed.as_object() {
            Some(members) => {
                for (field, claimed) in members {
                    collect(&extend_path(path, &name_of_field(field)), claimed, &live[field], paths);
                }
            }
            None if !is_within(claimed, live) => paths.push(path.to_owned()),
            None => {}
        }
    }
    let mut paths = Vec::new();
    for (field, claimed) in body.as_object().into_iter().flatten().filter(|(field, _)| surplus::is_content(field)) {
        collect(field, claimed, &live[field], &mut paths);
    }
    paths.extend(paths_in(&surplus::dropped_from_claim(live, body), ""));
    paths
}

/// Whether `live` is the claimed value, but for defaults.
pub(super) fn is_within(claimed: &Value, live: &Value) -> bool {
    match (claimed, live) {
        (Value::Object(members), _) => members.iter().all(|(field, claimed)| is_within(claimed, &live[field])),
        (Value::Array(claimed), Value::Array(live)) => {
            claimed.len() == live.len() && claimed.iter().zip(live).all(|(claimed, live)| is_within(claimed, live))
        }
        (_, Value::Null) => is_zero(claimed),
        _ => claimed == live,
    }
}
