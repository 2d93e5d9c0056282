//! What has to change in managedFields, so that a patch's apply removes all that is its own and nothing else.
//!
//! An apply removes each field that it drops and that no other manager owns. A map that thereby loses its last owner
//! goes whole, with the values in it that never had one.

use serde_json::{Value, json};

use super::conflicts::Relation;
use super::{Host, METADATA_MAPS, STAND_IN};
use crate::drift::compare::is_hollow;
use crate::drift::lookup::{Lookup, field_of, keys_of, name_of_field, unclaimed};
use crate::drift::special;
use crate::drift::surplus::is_content;
use crate::object::fields::{self, FieldSet, ITSELF};
use crate::object::part;
use crate::syntax::json;

/// Fields that get other owners before an apply.
#[derive(Default, PartialEq)]
pub(super) struct OwnerChanges {
    /// Ours, which a restore has given to whoever restored the object. They come back to us.
    restored: FieldSet,
    /// Maps and lists of others that hold nothing but what the apply drops. They lose their owners, and so go with
    /// it. Otherwise null would take their place, which a custom resource's schema refuses.
    emptied: FieldSet,
    /// Maps and lists that have gone and still have owners, with whom making them again would be a conflict.
    vacated: FieldSet,
    /// Somebody's values that have no owner, or the maps that hold them, if only we would own those. They get one.
    unowned: FieldSet,
}

impl Host<'_> {
    /// `content` is what is about to be applied, without the mark. It is null for a release.
    pub(super) fn owner_changes(&self, content: &Value) -> OwnerChanges {
        let mut changes = OwnerChanges { unowned: self.unowned_maps(content), ..OwnerChanges::default() };
        for overlap in self.overlaps(content, Relation::Same).iter().filter(|overlap| overlap.entry.is_null()) {
            changes.unowned.add_all(&overlap.fields);
        }
        for overlap in self.overlaps(content, Relation::Vacated) {
            changes.vacated.add_all(&overlap.fields);
        }
        match self.owned_fields() {
            None => {
                let mut theirs = FieldSet::default();
                for entry in self.entries_of_others().filter(|entry| may_be_a_restorers(entry)) {
                    theirs.add_all(&FieldSet::of_entry(entry));
                }
                changes.restored = restored(&theirs, &self.mark.fields, content, Some(&self.mark.shared));
            }
            Some(mut ours) if special::keeps_empty_values(self.key.kind()) => {
                ours.remove("f:metadata");
                changes.emptied = emptied(&ours, &self.fields_of_others(), content, self.live);
            }
            Some(_) => {}
        }
        changes
    }

    /// The content's fields that somebody has set to the same value, other than by a patch or by restoring ours.
    pub(super) fn shared_fields(&self, content: &Value, changes: &OwnerChanges) -> FieldSet {
        let mut shared = FieldSet::default();
        for overlap in self.overlaps(content, Relation::Same) {
            if self.mark_of(overlap.entry).is_none() {
                shared.add_all(&overlap.fields);
            }
        }
        shared.remove_all(&changes.restored);
        shared
    }

    /// The object's managedFields after the changes, with the mark ours alone. Our merge patches leave no entry, so a
    /// list that we have edited keeps the owners that it had, and whoever applies it meets no conflict.
    pub(super) fn entries_after(&self, changes: &OwnerChanges) -> Vec<Value> {
        let mark = FieldSet::of_path(&self.path_of_mark());
        let ours = self.entries_of_ours().find(|entry| fields::is_applied_by(entry, &self.name)).cloned();
        let mut entries = vec![self.entry_with(ours, &self.name, "Apply", &[&mark, &changes.restored])];
        let mut stand_in = None;
        for entry in self.entries_of_others() {
            let mut theirs = FieldSet::of_entry(entry);
            theirs.remove_all(&mark);
            theirs.remove_all(&changes.emptied);
            theirs.remove_all(&changes.vacated);
            if may_be_a_restorers(entry) {
                theirs.remove_all(&changes.restored);
            }
            let mut entry = entry.clone();
            entry["fieldsV1"] = json!(theirs);
            if entry["manager"] == STAND_IN && stand_in.is_none() && !changes.unowned.is_empty() {
                stand_in = Some(entry);
            } else if !theirs.is_empty() {
                entries.push(entry);
            }
        }
        if !changes.unowned.is_empty() {
            entries.push(self.entry_with(stand_in, STAND_IN, "Update", &[&changes.unowned]));
        }
        entries
    }

    /// The entry, or else a new one, with these fields added.
    fn entry_with(&self, entry: Option<Value>, manager: &str, operation: &str, added: &[&FieldSet]) -> Value {
        let api_version = self.live["apiVersion"].as_str().unwrap_or(self.key.kind().api_version());
        let mut entry = entry.unwrap_or_else(
            || json!({"manager": manager, "operation": operation, "apiVersion": api_version, "fieldsType": "FieldsV1"}),
        );
        let mut fields = FieldSet::of_entry(&entry);
        for more in added {
            fields.add_all(more);
        }
        entry["fieldsV1"] = json!(fields);
        entry
    }

    /// Nobody owns defaults, or what admission has added. Outside metadata, only those count that were there before us:
    /// the defaults in a map that the patch has made should go with it.
    fn unowned_maps(&self, content: &Value) -> FieldSet {
        let all = self.fields_of_all();
        let mut found = FieldSet::default();
        for (field, claimed) in content.as_object().into_iter().flatten().filter(|(field, _)| is_content(field)) {
            let name = name_of_field(field);
            found.insert_unless_empty(&name, maps_in_no_entry(claimed, &self.live[field], all.get(&name)));
        }
        let others = self.fields_of_others();
        let ours = self.owned_fields().unwrap_or_default();
        for map in METADATA_MAPS {
            let path = ["metadata", map].map(name_of_field);
            let is_dropped = content.is_null() || (map == "labels" && content["metadata"][map].is_null());
            if !is_dropped || others.at(&path).is_some() || ours.at(&path).is_none() {
                continue;
            }
            let is_unowned = |key: &String| all.at(&["metadata", map, key].map(name_of_field)).is_none();
            if self.live["metadata"][map].as_object().is_some_and(|members| members.keys().any(is_unowned)) {
                found.add_all(&FieldSet::of_path(&[path[0].as_str(), path[1].as_str(), ITSELF]));
            }
        }
        found
    }
}

/// What a rule or a controller owns is never a restored field of ours.
fn may_be_a_restorers(entry: &Value) -> bool {
    !fields::is_our_entry(entry)
        && !fields::is_subresource_entry(entry)
        && !part::is_mark_name(json::text(entry, "/manager"))
}

/// The maps along the claim that the object has and that no entry mentions. `known` is everybody's fields in this one.
fn maps_in_no_entry(claim: &Value, live: &Value, known: Option<&FieldSet>) -> FieldSet {
    let mut found = FieldSet::default();
    let Some(claimed) = claim.as_object() else { return found };
    if !live.is_object() || is_hollow(live) || known.is_some_and(|known| !known.has_children()) {
        return found;
    }
    if known.is_none() {
        found.insert(ITSELF, FieldSet::default());
    }
    for (field, claimed) in claimed {
        let name = name_of_field(field);
        let known = known.and_then(|known| known.get(&name));
        found.insert_unless_empty(&name, maps_in_no_entry(claimed, &live[field], known));
    }
    found
}

/// Those of `theirs` that the patch has written, still sets, and did not share with anybody. The mark that says what
/// was written may be forged, so it never reaches a field that the patch does not set.
fn restored(theirs: &FieldSet, written: &Value, claim: &Value, shared: Option<&FieldSet>) -> FieldSet {
    let in_written = Lookup::new(written, theirs);
    let in_claim = Lookup::new(claim, theirs);
    let mut found = FieldSet::default();
    for (name, inside) in theirs.children() {
        let (Some(written), Some(claimed)) = (in_written.find(name), in_claim.find(name)) else { continue };
        let shared = shared.and_then(|shared| shared.get(name));
        // A member's keys say which one it is, even if they are defaults.
        let mut values = inside.clone();
        for key in keys_of(name).unwrap_or_default().keys() {
            values.remove(&name_of_field(key));
        }
        let has_only_ours = unclaimed(&values, written).is_empty() && unclaimed(&values, claimed).is_empty();
        if shared.is_none() && has_only_ours {
            found.insert(name, inside.clone());
        } else if shared.is_some() || field_of(name).is_some() {
            // Whoever alone owns a member removes all of it, so one that holds more than ours stays theirs.
            found.insert_unless_empty(name, restored(&values, written, claimed, shared));
        }
    }
    found
}

/// The maps and lists of `theirs` that would be empty once the claim has dropped our fields in them.
fn emptied(ours: &FieldSet, theirs: &FieldSet, claim: &Value, live: &Value) -> FieldSet {
    let in_claim = Lookup::new(claim, ours);
    let in_live = Lookup::new(live, ours);
    let mut found = FieldSet::default();
    for (name, inside) in ours.children() {
        let (Some(theirs), Some(live)) = (theirs.get(name), in_live.find(name)) else { continue };
        match in_claim.find(name) {
            None if field_of(name).is_some() && holds_only(inside, theirs, live) => {
                found.insert(name, FieldSet::default());
            }
            claimed => found.insert_unless_empty(name, emptied(inside, theirs, claimed.unwrap_or(&Value::Null), live)),
        }
    }
    found
}

/// Whether the value is a map or a list in which every member is ours alone.
fn holds_only(ours: &FieldSet, theirs: &FieldSet, live: &Value) -> bool {
    let length = live.as_object().map(serde_json::Map::len).or(live.as_array().map(Vec::len));
    let is_ours_alone = |(name, inside): (&str, &FieldSet)| match (theirs.get(name), field_of(name)) {
        (None, _) => true,
        (Some(theirs), Some(field)) => holds_only(inside, theirs, &live[field]),
        (Some(_), None) => false,
    };
    ours.has_children() && length == Some(ours.children().count()) && ours.children().all(is_ours_alone)
}
