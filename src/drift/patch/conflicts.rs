//! Finds the fields of a patch that somebody else has set differently, and says which of them the patch may take.

use serde_json::Value;

use super::{Host, METADATA_MAPS, Patch, STAND_IN};
use crate::drift::compare::{is_hollow, is_within};
use crate::drift::lookup::{Lookup, field_of, name_of_field, paths_in, unclaimed};
use crate::drift::surplus::entries_of;
use crate::object::fields::{self, FieldSet};
use crate::syntax::json;

#[derive(Debug, PartialEq)]
pub struct Conflict {
    pub path: String,
    /// Empty if managedFields does not say who has set the field.
    pub manager: String,
    /// False if a rule has set the field and would take it back.
    pub yields_to_force: bool,
}

/// How a claimed value relates to the live one.
#[derive(Clone, Copy)]
pub(super) enum Relation {
    Same,
    Different,
    /// Also where only the API server can tell whether that is a conflict, as with defaults and empty values.
    Unequal,
    /// The owner has no value there. The API server keeps a map or a list in its entry after the last member has gone.
    Vacated,
}

impl Relation {
    /// `entry` is that of the live value's owner.
    fn holds(self, entry: &Value, claimed: &Value, live: &Value) -> bool {
        // A built-in kind does not store the `[]`, `false` or `0` that somebody has applied.
        let is_applied_as_empty = entry["operation"] == "Apply" && !claimed.is_object();
        // A map that is one value is replaced whole, so it would lose the keys that the claim lacks.
        let is_same = || is_within(claimed, live) && (!live.is_object() || is_within(live, claimed));
        match self {
            // It owns a map only so that the map stays, and never as one value.
            _ if entry["manager"] == STAND_IN && live.is_object() => false,
            Self::Same => !is_hollow(live) && is_same(),
            Self::Different if live.is_null() => is_applied_as_empty && !is_same(),
            Self::Different => !is_hollow(live) && !is_same(),
            Self::Unequal => claimed != live,
            Self::Vacated => live.is_null() && !is_applied_as_empty,
        }
    }
}

/// Fields that both the patch and one other manager set.
pub(super) struct Overlap<'a> {
    /// Null for fields that are in no entry.
    pub entry: &'a Value,
    pub fields: FieldSet,
}

impl Host<'_> {
    /// The first field that the patch may not take.
    pub fn first_conflict(&self, patch: &Patch) -> Option<Conflict> {
        self.overlaps(&patch.fields, Relation::Different).iter().find_map(|overlap| {
            let path = paths_in(&self.out_of_reach(patch, overlap), "").into_iter().next()?;
            let manager = json::text(overlap.entry, "/manager").to_owned();
            Some(Conflict { path, manager, yields_to_force: self.yields_to_force(overlap.entry) })
        })
    }

    /// Whether the apply has a field to take. One that is not forced leaves the last word to the API server.
    pub(super) fn needs_force(&self, patch: &Patch) -> bool {
        let overlaps = self.overlaps(&patch.fields, Relation::Unequal);
        if overlaps.is_empty() {
            return patch.force;
        }
        overlaps.iter().any(|overlap| self.out_of_reach(patch, overlap) != overlap.fields)
    }

    /// Those of the fields that the patch may not give another value.
    fn out_of_reach(&self, patch: &Patch, Overlap { entry, fields }: &Overlap<'_>) -> FieldSet {
        if patch.force && self.yields_to_force(entry) {
            return FieldSet::default();
        }
        match self.mark_of(entry) {
            // What the patch has once written, it may take back.
            None if self.yields_to_force(entry) => unclaimed(fields, &self.mark.fields),
            // Two patches that have a field together could never both change it, if each waited for the other.
            Some(other) if other.force == patch.force => {
                let mut theirs_alone = fields.clone();
                theirs_alone.remove_all(&self.owned_fields().unwrap_or_default());
                theirs_alone
            }
            _ => fields.clone(),
        }
    }

    fn yields_to_force(&self, entry: &Value) -> bool {
        !fields::is_our_entry(entry) && self.mark_of(entry).is_none_or(|mark| !mark.force)
    }

    /// The content, less whatever somebody has set differently.
    pub(super) fn without_differences(&self, content: &Value) -> Value {
        let mut rest = content.clone();
        for overlap in self.overlaps(content, Relation::Different) {
            remove_fields(&mut rest, &overlap.fields);
        }
        rest
    }

    /// For each other manager, its fields to which the content's values have that relation.
    pub(super) fn overlaps(&self, content: &Value, relation: Relation) -> Vec<Overlap<'_>> {
        let mut known = self.fields_of_all();
        let in_no_entry = self.fields_in_no_entry(content, &known);
        // These two are merged by their keys, even if nobody owns any.
        for map in METADATA_MAPS {
            if let Some(key) = self.live["metadata"][map].as_object().and_then(|members| members.keys().next()) {
                known.add_all(&FieldSet::of_path(&["metadata", map, key].map(name_of_field)));
            }
        }
        let owners = self.entries_of_others().map(|entry| (entry, FieldSet::of_entry(entry)));
        let mut overlaps = Vec::new();
        for (entry, theirs) in owners.chain([(&Value::Null, in_no_entry)]) {
            let holds = |claimed: &Value, live: &Value| relation.holds(entry, claimed, live);
            let fields = related(&theirs, &known, content, self.live, &holds);
            if !fields.is_empty() {
                overlaps.push(Overlap { entry, fields });
            }
        }
        overlaps
    }

    /// The content's fields whose live values are somebody's although nobody owns them. Any other such is a default.
    fn fields_in_no_entry(&self, content: &Value, known: &FieldSet) -> FieldSet {
        if entries_of(self.live).is_empty() {
            return fields_outside_lists(content, self.live);
        }
        // Nobody owns what admission adds, and labels and annotations have no defaults.
        let mut found = FieldSet::default();
        for map in METADATA_MAPS {
            for key in content["metadata"][map].as_object().into_iter().flat_map(|members| members.keys()) {
                let path = ["metadata", map, key].map(name_of_field);
                if known.at(&path).is_none() && self.live["metadata"][map].get(key).is_some() {
                    found.add_all(&FieldSet::of_path(&path));
                }
            }
        }
        found
    }
}

/// The content's fields that the object has too. Only managedFields tells how a list is merged, so lists are judged
/// once the write has had the API server make some.
fn fields_outside_lists(content: &Value, live: &Value) -> FieldSet {
    let mut fields = FieldSet::default();
    for (field, value) in content.as_object().into_iter().flatten() {
        match (value, live.get(field)) {
            (Value::Array(_), _) | (_, None) => {}
            (Value::Object(_), Some(live)) => {
                fields.insert_unless_empty(&name_of_field(field), fields_outside_lists(value, live));
            }
            _ => fields.insert(&name_of_field(field), FieldSet::default()),
        }
    }
    fields
}

/// Those of `theirs` whose claimed and live values pass the test. `known` is everybody's fields, which show what is merged
/// by its members.
fn related(
    theirs: &FieldSet,
    known: &FieldSet,
    claim: &Value,
    live: &Value,
    holds: &impl Fn(&Value, &Value) -> bool,
) -> FieldSet {
    let in_claim = Lookup::new(claim, theirs);
    let in_live = Lookup::new(live, theirs);
    let unknown = FieldSet::default();
    let mut found = FieldSet::default();
    for (name, inside) in theirs.children() {
        let Some(claimed) = in_claim.find(name) else { continue };
        let live = in_live.find(name).unwrap_or(&Value::Null);
        let known = known.get(name).unwrap_or(&unknown);
        if !inside.is_empty() || known.has_children() {
            found.insert_unless_empty(name, related(inside, known, claimed, live, holds));
        } else if holds(claimed, live) {
            found.insert(name, FieldSet::default());
        }
    }
    found
}

/// Also removes each map that is then empty, since applying that would make it ours.
fn remove_fields(content: &mut Value, fields: &FieldSet) {
    for (name, inside) in fields.children() {
        let place = Lookup::new(content, fields).place_of(name);
        match (&mut *content, field_of(name), place) {
            (Value::Object(members), Some(field), _) => {
                let Some(member) = members.get_mut(field) else { continue };
                remove_fields(member, inside);
                if inside.is_empty() || is_hollow(member) {
                    members.remove(field);
                }
            }
            (Value::Array(members), None, Some(place)) if inside.is_empty() => {
                members.remove(place);
            }
            (Value::Array(members), None, Some(place)) => remove_fields(&mut members[place], inside),
            _ => {}
        }
    }
}
