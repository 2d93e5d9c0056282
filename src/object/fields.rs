//! Who owns which of an object's fields, as its `metadata.managedFields` says.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::syntax::json;

/// The field manager of every apply.
pub const MANAGER: &str = "chandler";
/// In a set, this name stands for the map or the member that holds it.
pub const ITSELF: &str = ".";

/// A set of fields in the API server's form: a tree in which `f:name` is a map's key, `k:{"port":80}` a list's member
/// by its keys, and `v:"text"` a list's member by its value. A leaf is a value that is owned whole.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldSet(BTreeMap<String, FieldSet>);

impl FieldSet {
    pub fn of_entry(entry: &Value) -> Self {
        Self::deserialize(&entry["fieldsV1"]).unwrap_or_default()
    }

    /// The set of the one field at the end of these names.
    pub fn of_path(names: &[impl AsRef<str>]) -> Self {
        names.iter().rev().fold(Self::default(), |inside, name| Self([(name.as_ref().to_owned(), inside)].into()))
    }

    /// A set is empty at its root, and a leaf anywhere else.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        self.0.get(name)
    }

    /// What is inside, without [`ITSELF`].
    pub fn children(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.0.iter().map(|(name, inside)| (name.as_str(), inside)).filter(|(name, _)| *name != ITSELF)
    }

    pub fn has_children(&self) -> bool {
        self.children().next().is_some()
    }

    /// What is at the end of these names.
    pub fn at(&self, names: &[String]) -> Option<&Self> {
        names.iter().try_fold(self, |inside, name| inside.get(name))
    }

    pub fn insert(&mut self, name: &str, inside: Self) {
        self.0.insert(name.to_owned(), inside);
    }

    /// An empty set would become a leaf, which stands for the whole value.
    pub fn insert_unless_empty(&mut self, name: &str, inside: Self) {
        if !inside.is_empty() {
            self.insert(name, inside);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn add_all(&mut self, other: &Self) {
        for (name, inside) in &other.0 {
            self.0.entry(name.clone()).or_default().add_all(inside);
        }
    }

    /// Like [`Self::add_all`], but a map that one of the two owns as a leaf stays owned itself.
    fn add_owner(&mut self, other: &Self) {
        for (name, inside) in &other.0 {
            let is_leaf_in_one = self.get(name).is_some_and(|own| own.is_empty() != inside.is_empty());
            let own = self.0.entry(name.clone()).or_default();
            own.add_owner(inside);
            if is_leaf_in_one {
                own.insert(ITSELF, Self::default());
            }
        }
    }

    /// A leaf of `other` takes away all that is under it.
    pub fn remove_all(&mut self, other: &Self) {
        self.0.retain(|name, inside| match other.get(name) {
            None => true,
            Some(removed) if removed.is_empty() => false,
            Some(removed) if inside.is_empty() => removed.get(ITSELF).is_none(),
            Some(removed) => {
                inside.remove_all(removed);
                !inside.is_empty()
            }
        });
    }

    /// A leaf is a value that we own whole, or a map whose every member was taken from us. It is the latter, and is
    /// removed here, when another manager owns something inside it.
    fn remove_emptied(&mut self, theirs: &Self) {
        self.0.retain(|name, inside| {
            let Some(theirs) = theirs.get(name) else { return true };
            if inside.is_empty() {
                return theirs.is_empty();
            }
            inside.remove_emptied(theirs);
            true
        });
        // What is left must not look like a leaf in its turn.
        if self.is_empty() {
            self.insert(ITSELF, Self::default());
        }
    }
}

pub fn is_our_entry(entry: &Value) -> bool {
    is_applied_by(entry, MANAGER)
}

pub fn is_applied_by(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply"
}

/// What was written through `/status` or `/scale` is a controller's, and is never taken away.
pub fn is_subresource_entry(entry: &Value) -> bool {
    !json::text(entry, "/subresource").is_empty()
}

/// The fields of all other managers, less those written through a subresource or by a rule's patch.
pub fn of_others(entries: &[Value]) -> FieldSet {
    let mut others = FieldSet::default();
    let is_a_patchs = |entry: &Value| super::part::is_mark_name(json::text(entry, "/manager"));
    for entry in
        entries.iter().filter(|entry| !is_our_entry(entry) && !is_subresource_entry(entry) && !is_a_patchs(entry))
    {
        others.add_owner(&FieldSet::of_entry(entry));
    }
    others
}

/// Each other manager's name and fields, less those written through `/status`.
pub fn by_manager(entries: &[Value], own_name: &str) -> Vec<(String, FieldSet)> {
    let others = entries.iter().filter(|entry| entry["manager"] != own_name && entry["subresource"] != "status");
    others.map(|entry| (json::text(entry, "/manager").to_owned(), FieldSet::of_entry(entry))).collect()
}

/// The fields that a manager has applied and still owns. None if it has no entry.
pub fn applied_by(entries: &[Value], manager: &str) -> Option<FieldSet> {
    let mut applied = FieldSet::of_entry(entries.iter().find(|entry| is_applied_by(entry, manager))?);
    for entry in entries.iter().filter(|entry| !is_applied_by(entry, manager)) {
        applied.remove_emptied(&FieldSet::of_entry(entry));
    }
    Some(applied)
}

/// A target's managedFields, as the mirror keeps them. Each part is JSON, and None if it has no field.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Owners {
    ours: Option<Arc<str>>,
    others: Option<Arc<str>>,
    by_manager: Option<Arc<str>>,
}

impl Owners {
    pub fn read(managed_fields: &Value) -> Self {
        let entries = managed_fields.as_array().map_or(&[][..], Vec::as_slice);
        let ours = applied_by(entries, MANAGER);
        let others = of_others(entries);
        let by_manager = by_manager(entries, MANAGER);
        let by_manager = if by_manager.is_empty() { None } else { serde_json::to_string(&by_manager).ok() };
        Self { ours: ours.as_ref().and_then(share), others: share(&others), by_manager: by_manager.map(share_text) }
    }

    pub fn by_manager(&self) -> Vec<(String, FieldSet)> {
        parse(self.by_manager.as_deref())
    }

    pub fn ours(&self) -> FieldSet {
        parse(self.ours.as_deref())
    }

    pub fn others(&self) -> FieldSet {
        parse(self.others.as_deref())
    }

    /// Whether an apply can be trusted to remove what it leaves out.
    pub fn is_ours_alone(&self) -> bool {
        self.ours.is_some() && self.others.is_none()
    }

    /// They differ whenever the owners do.
    pub fn texts(&self) -> [&str; 2] {
        [&self.ours, &self.others].map(|text| text.as_deref().unwrap_or_default())
    }
}

fn parse<T: Default + DeserializeOwned>(text: Option<&str>) -> T {
    text.and_then(|text| json::parse_bounded(text.as_bytes()).ok()).unwrap_or_default()
}

fn share(fields: &FieldSet) -> Option<Arc<str>> {
    if fields.is_empty() {
        return None;
    }
    serde_json::to_string(fields).ok().map(share_text)
}

/// The targets of one planner have the same owners, so the latest few texts are kept and shared.
pub(super) fn share_text(text: String) -> Arc<str> {
    const KEPT: usize = 32;
    static LATEST: Mutex<VecDeque<Arc<str>>> = Mutex::new(VecDeque::new());
    let mut latest = LATEST.lock();
    let known = latest.iter().position(|known| **known == text).and_then(|place| latest.remove(place));
    let text = known.unwrap_or_else(|| text.into());
    latest.truncate(KEPT - 1);
    latest.push_front(text.clone());
    text
}
