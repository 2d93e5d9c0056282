//! Finds the fields of a patch that somebody else has set differently.

use serde_json::Value;

use super::{Host, Patch};
use crate::drift::clash::remove;
use crate::drift::compare::{is_hollow, is_within};
use crate::drift::lookup::{Lookup, field_of, name_of_field, paths_in, unclaimed};
use crate::drift::surplus::entries_of;
use crate::object::fields::{self, FieldSet};
use crate::syntax::json;

#[derive(Debug, PartialEq)]
pub struct Conflict {
    pub path: String,
    /// Empty if the object has no managedFields.
    pub manager: String,
    /// False if a rule has set the field and would take it back.
    pub yields_to_force: bool,
}

/// What one manager has set differently.
struct Difference<'a> {
    entry: &'a Value,
    fields: FieldSet,
}

impl Host<'_> {
    /// The first field that the patch may not take. A field that it has once written it may take back, except from
    /// another rule.
    pub fn first_conflict(&self, patch: &Patch) -> Option<Conflict> {
        self.differences(&patch.fields).into_iter().find_map(|Difference { entry, fields }| {
            let manager = json::text(entry, "/manager");
            let other_patch = self.other_marks.iter().find(|(name, _)| *name == manager).map(|(_, mark)| mark);
            let yields_to_force = !fields::is_our_entry(entry) && other_patch.is_none_or(|mark| !mark.force);
            let contested = match other_patch {
                _ if patch.force && yields_to_force => return None,
                None if yields_to_force => unclaimed(&fields, &self.mark.fields),
                _ => fields,
            };
            let path = paths_in(&contested, "").into_iter().next()?;
            Some(Conflict { path, manager: manager.to_owned(), yields_to_force })
        })
    }

    pub(super) fn has_differences(&self, content: &Value) -> bool {
        !self.differences(content).is_empty()
    }

    /// The content, less whatever somebody has set differently.
    pub(super) fn without_differences(&self, content: &Value) -> Value {
        fn remove_all(content: &mut Value, fields: &FieldSet, path: &[String]) {
            for (name, inside) in fields.children() {
                let path = [path, &[name.to_owned()]].concat();
                if inside.is_empty() { remove(content, &path) } else { remove_all(content, inside, &path) }
            }
        }
        let mut rest = content.clone();
        for difference in self.differences(content) {
            remove_all(&mut rest, &difference.fields, &[]);
        }
        rest
    }

    /// A value that nobody owns is a default, unless the object has no managedFields at all.
    fn differences(&self, content: &Value) -> Vec<Difference<'_>> {
        let mut known = self.fields_of_others();
        known.add_all(&self.owned_fields().unwrap_or_default());
        let mut owners: Vec<(&Value, FieldSet)> =
            self.entries_of_others().map(|entry| (entry, FieldSet::of_entry(entry))).collect();
        if entries_of(self.live).is_empty() {
            owners.push((&Value::Null, fields_of(content)));
        }
        let difference = |(entry, theirs)| Difference { entry, fields: differing(&theirs, &known, content, self.live) };
        owners.into_iter().map(difference).filter(|difference| !difference.fields.is_empty()).collect()
    }
}

/// Without a schema, each map is taken to be merged by its keys, and each list to be one value.
fn fields_of(content: &Value) -> FieldSet {
    let mut fields = FieldSet::default();
    for (field, value) in content.as_object().into_iter().flatten() {
        fields.insert(&name_of_field(field), fields_of(value));
    }
    fields
}

/// Those of `theirs` that the claim would change. `known` is everybody's fields, which show what is merged by members.
fn differing(theirs: &FieldSet, known: &FieldSet, claim: &Value, live: &Value) -> FieldSet {
    let in_claim = Lookup::new(claim, theirs);
    let in_live = Lookup::new(live, theirs);
    let unknown = FieldSet::default();
    let mut found = FieldSet::default();
    for (name, inside) in theirs.children() {
        let (Some(claimed), Some(live)) = (in_claim.find(name), in_live.find(name)) else { continue };
        let known = known.get(name).unwrap_or(&unknown);
        let is_one_value = field_of(name).is_some() && inside.is_empty() && known.children().next().is_none();
        if !is_one_value {
            found.insert_unless_empty(name, differing(inside, known, claimed, live));
        } else if !is_hollow(live) && !is_same(claimed, live) {
            found.insert(name, FieldSet::default());
        }
    }
    found
}

/// A map that is one value is replaced whole, so it would lose the keys that the claim lacks.
fn is_same(claimed: &Value, live: &Value) -> bool {
    is_within(claimed, live) && (!live.is_object() || is_within(live, claimed))
}
