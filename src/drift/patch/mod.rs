//! Our fields in somebody else's object.
//!
//! Each patch applies its fields under a field manager of its own, so the API server removes exactly those when the
//! patch goes. A list that it treats as one value cannot be shared in that way, so `members` edits those.
//! `conflicts` finds what others have set differently, `owners` what has to change in managedFields first, and
//! `requests` is what it takes to write or to remove a patch.

mod conflicts;
mod members;
mod owners;
mod requests;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use conflicts::Conflict;
pub use requests::{PatchRequest, PatchWrite};

use super::compare::lost_paths;
use super::lookup::name_of_field;
use super::surplus::entries_of;
use crate::object::fields::{self, FieldSet};
use crate::object::{Key, Mode, PartMark};

/// What a patch can set in an object's metadata.
const METADATA_MAPS: [&str; 2] = ["labels", "annotations"];

/// The field manager that stands in for the owner of what has none, so that it outlasts a patch.
const STAND_IN: &str = "chandler.dev/unowned";

/// The content of a claim on a patch or a record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Patch {
    /// A map like an object without its identity.
    pub fields: Value,
    /// Maps in the object's shape that lead to lists of members. Null if there are none.
    pub append: Value,
    pub force: bool,
    /// For a record: the paths of the targets that have been made.
    pub made: Vec<String>,
}

impl Patch {
    /// Adds the members that the object lacks.
    pub fn append_to(&self, object: &mut Value) {
        members::add_all(object, &self.append);
    }

    /// One patch that does what both do. None if they give one field two values.
    pub fn merged_with(&self, other: &Self) -> Option<Self> {
        let mut merged = self.clone();
        members::add_all(&mut merged.append, &other.append);
        (self.force == other.force && merge_if_agreed(&mut merged.fields, &other.fields)).then_some(merged)
    }
}

fn merge_if_agreed(fields: &mut Value, other: &Value) -> bool {
    if fields.is_null() {
        *fields = other.clone();
    }
    match other.as_object() {
        Some(members) if fields.is_object() => {
            members.iter().all(|(name, member)| merge_if_agreed(&mut fields[name], member))
        }
        _ => fields == other,
    }
}

/// An object, as one of its parts sees it.
pub struct Host<'a> {
    /// The part's.
    key: &'a Key,
    /// The whole object, with its managedFields.
    live: &'a Value,
    /// Of the part's annotation, and of its field manager.
    name: String,
    /// What the part's last write left. It is empty if there was none.
    mark: PartMark,
    /// The marks of the object's other parts, by name.
    other_marks: Vec<(&'a str, PartMark)>,
}

impl<'a> Host<'a> {
    pub fn new(key: &'a Key, instance: &str, live: &'a Value) -> Self {
        let name = key.part().map(|part| part.mark_name(instance)).unwrap_or_default();
        let mut other_marks: Vec<(&str, PartMark)> = PartMark::all_in(key.host(), live).collect();
        let own = other_marks.extract_if(.., |(other, _)| *other == name).last();
        Self { key, live, name, mark: own.map(|(_, mark)| mark).unwrap_or_default(), other_marks }
    }

    /// The fields that the part's manager owns. None if it has no entry.
    pub fn owned_fields(&self) -> Option<FieldSet> {
        fields::applied_by(entries_of(self.live), &self.name)
    }

    fn entries_of_others(&self) -> impl Iterator<Item = &'a Value> {
        entries_of(self.live).iter().filter(|entry| entry["manager"] != self.name)
    }

    /// That of our applies, and that of our merge patches if one was the last request to change anything.
    fn entries_of_ours(&self) -> impl Iterator<Item = &'a Value> {
        entries_of(self.live).iter().filter(|entry| entry["manager"] == self.name)
    }

    /// The mark of the other part whose entry this is.
    fn mark_of(&self, entry: &Value) -> Option<&PartMark> {
        self.other_marks.iter().find(|(name, _)| entry["manager"] == *name).map(|(_, mark)| mark)
    }

    fn path_of_mark(&self) -> [String; 3] {
        ["metadata", "annotations", &self.name].map(name_of_field)
    }

    /// Whether the mark is as we wrote it. It leaves our entry when somebody edits it, and in a restore.
    fn is_mark_ours(&self) -> bool {
        let path = self.path_of_mark();
        self.entries_of_ours().any(|entry| FieldSet::of_entry(entry).at(&path).is_some())
    }

    fn fields_of_all(&self) -> FieldSet {
        let mut all = self.fields_of_others();
        all.add_all(&self.owned_fields().unwrap_or_default());
        all
    }

    fn fields_of_others(&self) -> FieldSet {
        let mut others = FieldSet::default();
        for entry in self.entries_of_others() {
            others.add_all(&FieldSet::of_entry(entry));
        }
        others
    }

    /// The paths at which an object that was last written for this patch no longer agrees with it.
    pub fn drifted_paths(&self, patch: &Patch) -> Vec<String> {
        let mut paths = members::paths_with_missing(&patch.append, self.live);
        if patch.fields.as_object().is_some_and(|fields| !fields.is_empty()) {
            let mut content = patch.fields.clone();
            paths.extend(match self.owned_fields() {
                Some(ours) => lost_paths(self.key.kind(), &mut content, self.live, &ours, &self.fields_of_others()),
                None => vec!["metadata.managedFields".to_owned()],
            });
        }
        // Until we have written the mark again, a release would leave the members.
        if paths.is_empty() && *self.removable_members() != self.mark.appended {
            paths.push("metadata.managedFields".to_owned());
        }
        paths
    }

    /// The fields that a write of the patch sets, with each list that it changes as it would then be.
    pub fn content_after(&self, patch: &Patch, mode: Mode) -> Value {
        let mut content =
            if mode.keeps_content() { patch.fields.clone() } else { self.without_differences(&patch.fields) };
        members::add_all(&mut content, &self.edit_lists(&patch.append).lists);
        content
    }
}
