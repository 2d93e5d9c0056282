//! Field ownership as kube-apiserver keeps it, for maps and atomic values. It shares no code with `drift`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::syntax::json;

pub type Path = Vec<String>;

pub const US: &str = "chandler";
/// Maps that are replaced whole, as lists are here.
const ATOMIC_MAPS: &[&str] = &["podSelector", "roleRef"];

/// Each value of an object that can have an owner. An empty map is one, as a claim's `{}` is.
pub fn values_of(object: &Value) -> BTreeMap<Path, Value> {
    fn collect(path: Path, value: &Value, values: &mut BTreeMap<Path, Value>) {
        let is_atomic = path.last().is_some_and(|name| ATOMIC_MAPS.contains(&name.as_str()));
        match value.as_object() {
            Some(members) if !members.is_empty() && !is_atomic => {
                for (name, member) in members {
                    collect([&path[..], std::slice::from_ref(name)].concat(), member, values);
                }
            }
            _ => {
                values.insert(path, value.clone());
            }
        }
    }
    let mut values = BTreeMap::new();
    collect(Vec::new(), object, &mut values);
    values.retain(|path, _| match &path[..] {
        [top, map, _] if top == "metadata" => map == "labels" || map == "annotations",
        [top, ..] => !["metadata", "apiVersion", "kind"].contains(&top.as_str()),
        [] => false,
    });
    values
}

/// A manager has one entry for what it has applied, and one for what it has updated.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    manager: String,
    applies: bool,
}

impl Owner {
    fn applying(manager: &str) -> Self {
        Self { manager: manager.to_owned(), applies: true }
    }

    fn updating(manager: &str) -> Self {
        Self { manager: manager.to_owned(), applies: false }
    }
}

struct Owners(BTreeMap<Owner, BTreeSet<Path>>);

impl Owners {
    fn read(object: &Value) -> Self {
        fn collect(path: Path, fields: &Value, paths: &mut BTreeSet<Path>) {
            // The name `.` stands for the map itself, whose owners are not modelled.
            for (name, inside) in fields.as_object().into_iter().flatten().filter(|(name, _)| *name != ".") {
                let path = [&path[..], &[name[2..].to_owned()]].concat();
                if *inside == json!({}) {
                    paths.insert(path);
                } else {
                    collect(path, inside, paths);
                }
            }
        }
        let mut owners = BTreeMap::new();
        for entry in json::items(object, "/metadata/managedFields") {
            let owner =
                Owner { manager: json::text(entry, "/manager").to_owned(), applies: entry["operation"] == "Apply" };
            let paths = owners.entry(owner).or_default();
            collect(Vec::new(), &entry["fieldsV1"], paths);
        }
        Self(owners)
    }

    fn write(self, object: &mut Value) {
        let entries = self.0.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(owner, paths)| {
            let mut fields = json!({});
            for path in paths {
                *path.iter().fold(&mut fields, |fields, name| &mut fields[format!("f:{name}")]) = json!({});
            }
            json!({"operation": if owner.applies { "Apply" } else { "Update" }, "manager": owner.manager, "fieldsV1": fields})
        });
        object["metadata"]["managedFields"] = entries.collect();
    }

    /// Whoever owned a value that has changed or gone no longer does. Returns the paths of the changed and new ones.
    fn take_changed(&mut self, before: &Value, after: &Value) -> Vec<Path> {
        let old = values_of(before);
        let new = values_of(after);
        for paths in self.0.values_mut() {
            paths.retain(|path| old.get(path) == new.get(path));
        }
        new.iter().filter(|(path, value)| old.get(*path) != Some(value)).map(|(path, _)| path.clone()).collect()
    }
}

pub fn applied_by(object: &Value, manager: &str) -> BTreeSet<Path> {
    Owners::read(object).0.remove(&Owner::applying(manager)).unwrap_or_default()
}

pub fn updated_by(object: &Value, manager: &str) -> BTreeSet<Path> {
    Owners::read(object).0.remove(&Owner::updating(manager)).unwrap_or_default()
}

/// Gives `after` the owners that an update leaves, which may have set others. An object without any is not tracked.
pub fn note_update(before: &Value, after: &mut Value, manager: &str) {
    let mut owners = Owners::read(after);
    if !owners.0.is_empty() {
        let changed = owners.take_changed(before, after);
        owners.0.entry(Owner::updating(manager)).or_default().extend(changed);
        owners.write(after);
    }
}

/// Has another manager own every field as well, as after its apply of the whole object.
pub fn add_second_owner(object: &mut Value, manager: &str) {
    let mut owners = Owners::read(object);
    owners.0.entry(Owner::updating(manager)).or_default().extend(values_of(object).into_keys());
    owners.write(object);
}

/// Whether an apply without force would be refused, because it changes somebody else's value.
pub fn has_conflict(object: &Value, body: &Value, manager: &str) -> bool {
    let mut owners = Owners::read(object);
    owners.0.remove(&Owner::applying(manager));
    let live = values_of(object);
    let is_theirs = |path: &Path| owners.0.values().any(|paths| paths.contains(path));
    values_of(body).iter().any(|(path, value)| is_theirs(path) && live.get(path) != Some(value))
}

/// A forced apply. What the manager stops applying goes, unless somebody else owns it too.
pub fn apply(object: &mut Value, body: &Value, manager: &str) {
    let before = object.clone();
    let mut owners = Owners::read(object);
    let applied = values_of(body);
    for path in owners.0.remove(&Owner::applying(manager)).unwrap_or_default() {
        let is_shared = owners.0.values().flatten().any(|theirs| theirs.starts_with(&path));
        if !is_shared && !applied.contains_key(&path) {
            remove(object, &path);
        }
    }
    super::api::merge(object, body);
    for (path, value) in applied.iter().filter(|(path, _)| ATOMIC_MAPS.contains(&path[path.len() - 1].as_str())) {
        *path.iter().fold(&mut *object, |object, name| &mut object[name]) = value.clone();
    }
    owners.take_changed(&before, object);
    owners.0.insert(Owner::applying(manager), applied.into_keys().collect());
    owners.write(object);
}

/// Also removes each map that is then empty.
fn remove(value: &mut Value, path: &[String]) {
    let [name, rest @ ..] = path else { return };
    let Some(member) = value.get_mut(name) else { return };
    remove(member, rest);
    if rest.is_empty() || *member == json!({}) {
        json::take(value, name);
    }
}
