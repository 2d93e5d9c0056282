//! Finds what a field set's names stand for in an object or a claim.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::object::fields::FieldSet;

/// The map's key that `f:name` stands for.
pub fn field_of(name: &str) -> Option<&str> {
    name.strip_prefix("f:")
}

pub fn name_of_field(field: &str) -> String {
    format!("f:{field}")
}

/// The keys that `k:{…}` names a list's member by.
pub fn keys_of(name: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(name.strip_prefix("k:")?).ok()
}

/// The member that `v:…` stands for.
pub fn value_of(name: &str) -> Option<Value> {
    serde_json::from_str(name.strip_prefix("v:")?).ok()
}

/// `spec.ports[port=80,protocol=TCP]`, for people to read.
pub fn extend_path(path: &str, name: &str) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match (field_of(name), keys_of(name)) {
        (Some(field), _) if path.is_empty() => field.to_owned(),
        (Some(field), _) => format!("{path}.{field}"),
        (None, Some(keys)) => {
            let keys: Vec<String> = keys.iter().map(|(key, value)| format!("{key}={}", plain(value))).collect();
            format!("{path}[{}]", keys.join(","))
        }
        (None, None) => path.to_owned(),
    }
}

/// One map or list, indexed so that a list of any length costs in proportion to it.
pub struct Lookup<'a> {
    content: &'a Value,
    /// A list's members by their identity.
    places: HashMap<String, usize>,
    /// Each choice of keys that some member spells out, the fullest first. A claim may leave a key to its default.
    spelled_keys: Vec<Vec<String>>,
}

impl<'a> Lookup<'a> {
    /// `fields` has the names that will be looked up, and so tells by which keys a list's members go.
    pub fn new(content: &'a Value, fields: &FieldSet) -> Self {
        let mut lookup = Self { content, places: HashMap::new(), spelled_keys: Vec::new() };
        let Some((first_name, _)) = fields.children().next() else { return lookup };
        let keys = keys_of(first_name);
        for (place, member) in content.as_array().into_iter().flatten().enumerate() {
            let identity = match (&keys, member.as_object()) {
                (Some(keys), Some(member)) => {
                    let spelled: Vec<String> = keys.keys().filter(|key| member.contains_key(*key)).cloned().collect();
                    let identity = identity(&spelled, member);
                    if !lookup.spelled_keys.contains(&spelled) {
                        lookup.spelled_keys.push(spelled);
                    }
                    identity
                }
                _ => member.to_string(),
            };
            lookup.places.entry(identity).or_insert(place);
        }
        lookup.spelled_keys.sort_by_key(|spelled| std::cmp::Reverse(spelled.len()));
        lookup
    }

    pub fn find(&self, name: &str) -> Option<&'a Value> {
        match field_of(name) {
            Some(field) => self.content.get(field),
            None => self.content.get(self.place_of(name)?),
        }
    }

    /// Where a member is in the list.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        let Some(keys) = keys_of(name) else { return self.places.get(&value_of(name)?.to_string()).copied() };
        // A port without a protocol is a TCP port.
        let needs_protocol = keys.get("protocol").is_some_and(|protocol| protocol == "UDP" || protocol == "SCTP");
        let may_match = |spelled: &&Vec<String>| !needs_protocol || spelled.iter().any(|key| key == "protocol");
        self.spelled_keys
            .iter()
            .filter(may_match)
            .find_map(|spelled| self.places.get(&identity(spelled, &keys)).copied())
    }
}

fn identity(keys: &[String], member: &Map<String, Value>) -> String {
    keys.iter().map(|key| format!("{key}={};", member.get(key).unwrap_or(&Value::Null))).collect()
}

/// Gives the claim's members the keys that the API server defaulted for them, as our entry shows. Somebody else's
/// member that differs only in such a key is then told from ours.
pub fn fill_in_default_keys(claim: &mut Value, ours: &FieldSet) {
    let lookup = Lookup::new(claim, ours);
    let places: Vec<Option<usize>> = ours.children().map(|(name, _)| lookup.place_of(name)).collect();
    for ((name, inside), place) in ours.children().zip(places) {
        let found = match field_of(name) {
            Some(field) => claim.get_mut(field),
            None => place.and_then(|place| claim.get_mut(place)),
        };
        let Some(found) = found else { continue };
        if let (Some(keys), Some(member)) = (keys_of(name), found.as_object_mut()) {
            for (key, value) in keys.into_iter().filter(|(key, _)| inside.get(&name_of_field(key)).is_none()) {
                member.entry(key).or_insert(value);
            }
        }
        fill_in_default_keys(found, inside);
    }
}

/// Those of the fields that the claim does not set.
pub fn unclaimed(fields: &FieldSet, claim: &Value) -> FieldSet {
    let lookup = Lookup::new(claim, fields);
    let mut found = FieldSet::default();
    for (name, inside) in fields.children() {
        match lookup.find(name) {
            Some(claimed) => found.insert_unless_empty(name, unclaimed(inside, claimed)),
            None => found.insert(name, inside.clone()),
        }
    }
    found
}

/// The path of each value or member in the set.
pub fn paths_in(fields: &FieldSet, path: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (name, inside) in fields.children() {
        let path = extend_path(path, name);
        if field_of(name).is_none() || inside.children().next().is_none() {
            paths.push(path);
        } else {
            paths.extend(paths_in(inside, &path));
        }
    }
    paths
}
