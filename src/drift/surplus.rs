//! What has to be seized before an apply, so that nothing remains that the claim has dropped or forbids.
//!
//! `live` is a whole object as the API server gives it, and `body` is what is about to be applied to it.

use serde_json::{Value, json};

use super::lookup::{Lookup, field_of, fill_in_default_keys, unclaimed};
use super::{outline, special};
use crate::object::fields::{self, FieldSet, ITSELF};
use crate::object::{Kind, Mode, Object, marks};
use crate::syntax::json;

/// Whether a top-level field is neither the object's identity, its metadata nor its status.
pub fn is_content(field: &str) -> bool {
    !matches!(field, "apiVersion" | "kind" | "metadata" | "status")
}

pub fn entries_of(live: &Value) -> &[Value] {
    json::items(live, "/metadata/managedFields")
}

pub fn our_fields(live: &Value) -> FieldSet {
    entries_of(live).iter().find(|entry| fields::is_our_entry(entry)).map(FieldSet::of_entry).unwrap_or_default()
}

/// False for most targets, which are then written without a look at the whole live object.
pub fn may_have_surplus(object: &Object) -> bool {
    !object.owners().is_ours_alone() || object.unmanaged || special::may_have_twin_fields(object)
}

/// The fields that have to go, and that an apply would leave.
pub fn surplus(kind: &Kind, live: &Value, body: &Value, mode: Mode) -> FieldSet {
    surplus_among(kind, &our_fields(live), &fields::of_others(entries_of(live)), live, body, mode)
}

/// The same for a mirrored target and a claim's content, with the fields that are ours. A write would remove those of
/// them that the claim does not set.
pub fn removable_fields(object: &Object, content: &Value, mode: Mode) -> FieldSet {
    let ours = object.owners().ours();
    let mut fields = surplus_among(object.key.kind(), &ours, &object.owners().others(), &object.value(), content, mode);
    fields.add_all(&ours);
    fields
}

fn surplus_among(kind: &Kind, ours: &FieldSet, others: &FieldSet, live: &Value, body: &Value, mode: Mode) -> FieldSet {
    let mut claim = body.clone();
    fill_in_default_keys(&mut claim, ours);

    let mut surplus = FieldSet::default();
    for earlier in [outline::of_fields(ours), outline::recorded_in(live)] {
        surplus.add_all(&dropped(others, &earlier, &claim));
        surplus.add_all(&special::dropped_twin_fields(live, &earlier, &claim));
    }
    if mode == Mode::Enforce {
        surplus.add_all(&additions(kind, others, &claim));
        surplus.add_all(&special::dropped_twin_fields(live, &outline::of_fields(others), &claim));
        if live["metadata"]["annotations"].get(marks::UNMANAGED).is_some() {
            surplus.add_all(&FieldSet::of_path(&["f:metadata", "f:annotations", &format!("f:{}", marks::UNMANAGED)]));
        }
    }
    surplus.remove_all(&special::left_to_the_cluster(kind, &claim));
    surplus
}

/// Those of the fields that an earlier claim set, and that the present one does not.
pub fn dropped(fields: &FieldSet, earlier: &Value, claim: &Value) -> FieldSet {
    let in_earlier = Lookup::new(earlier, fields);
    let in_claim = Lookup::new(claim, fields);
    let mut found = FieldSet::default();
    for (name, inside) in fields.children() {
        let Some(earlier) = in_earlier.find(name) else { continue };
        match in_claim.find(name) {
            Some(claimed) => found.insert_unless_empty(name, dropped(inside, earlier, claimed)),
            // A member of a list goes whole, with whatever others have added to it.
            None if inside.is_empty() || field_of(name).is_none() => found.insert(name, inside.clone()),
            // A map stays for as long as it has a key that somebody else added.
            None => {
                let mut gone = dropped(inside, earlier, &Value::Null);
                if inside.get(ITSELF).is_some() {
                    gone.insert(ITSELF, FieldSet::default());
                }
                found.insert_unless_empty(name, gone);
            }
        }
    }
    found
}

/// Those of the fields that `enforce` does not allow.
pub fn additions(kind: &Kind, fields: &FieldSet, claim: &Value) -> FieldSet {
    let mut additions = unclaimed(fields, claim);
    additions.remove("f:metadata");
    additions.remove("f:status");
    additions.remove_all(&special::left_to_the_cluster(kind, claim));
    additions
}

/// Whether anybody owns a field that neither this claim nor the last one set.
pub fn has_additions(kind: &Kind, live: &Value, body: &Value) -> bool {
    let mut all = fields::of_others(entries_of(live));
    all.add_all(&our_fields(live));
    !unclaimed(&additions(kind, &all, body), &outline::recorded_in(live)).is_empty()
}

/// The fields outside metadata that we own, that the last claim set, and that the body leaves out.
pub fn dropped_from_claim(live: &Value, body: &Value) -> FieldSet {
    let ours = our_fields(live);
    let recorded = outline::recorded_in(live);
    let mut found = if recorded.is_null() { unclaimed(&ours, body) } else { dropped(&ours, &recorded, body) };
    found.remove("f:metadata");
    found
}

/// The object's managedFields, with `seized` in the entry of that manager of ours and in no other.
pub fn entries_after_seizing(live: &Value, manager: &str, api_version: &str, seized: &FieldSet) -> Vec<Value> {
    let mut our_entry =
        json!({"manager": manager, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1"});
    let mut entries = Vec::new();
    for entry in entries_of(live) {
        if fields::is_applied_by(entry, manager) {
            our_entry = entry.clone();
        } else if fields::is_subresource_entry(entry) {
            entries.push(entry.clone());
        } else {
            let mut theirs = FieldSet::of_entry(entry);
            theirs.remove_all(seized);
            if !theirs.is_empty() {
                entries.push(with_fields(entry.clone(), &theirs));
            }
        }
    }
    let mut ours = FieldSet::of_entry(&our_entry);
    ours.add_all(seized);
    entries.insert(0, with_fields(our_entry, &ours));
    entries
}

fn with_fields(mut entry: Value, fields: &FieldSet) -> Value {
    entry["fieldsV1"] = json!(fields);
    entry
}
