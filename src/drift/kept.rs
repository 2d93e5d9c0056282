//! Values that a target gets once and that a later write has to keep: ignored paths, and generated keys.
//! Leaving one out of an apply would remove it wherever we are its only owner, so the write repeats the live value.

use serde_json::Value;

use super::lookup::name_of_field;
use super::{outline, surplus};
use crate::object::fields::FieldSet;
use crate::object::{Filling, Mode, Object, marks};

/// Puts the values of the whole live object into a body. A generated key that it lacks is left out.
pub fn keep_live_values(filling: &Filling, mode: Mode, live: &Value, body: &mut Value) {
    if !filling.ignored.is_empty() {
        let earlier = [outline::recorded_in(live), outline::of_fields(&surplus::our_fields(live))];
        for ignored in &filling.ignored {
            // A write removes what an earlier one set and the body lacks, and under `enforce` all that it lacks.
            let was_set = earlier.iter().any(|outline| !ignored.path.find(outline).is_empty());
            ignored.path.copy_into(body, live, was_set || mode == Mode::Enforce);
        }
    }
    for key in filling.generated.keys() {
        if let Some(value) = live["data"].get(key) {
            body["data"][key] = value.clone();
        }
    }
}

/// The kept fields that are found without going through a list. The mirror lacks their values if they are a Secret's.
pub fn plain_fields(filling: &Filling) -> FieldSet {
    let ignored = filling.ignored.iter().filter_map(|ignored| ignored.path.plain_fields());
    let mut fields = FieldSet::default();
    for path in ignored.chain(filling.generated.keys().map(|key| vec!["data", key])) {
        fields.add_all(&FieldSet::of_path(&Vec::from_iter(path.into_iter().map(name_of_field))));
    }
    fields
}

/// The generated keys that nobody owns, and that have therefore been removed.
pub fn missing_keys<'a>(filling: &'a Filling, owned: &'a FieldSet) -> impl Iterator<Item = &'a String> {
    filling.generated.keys().filter(|key| owned.at(&["data", key].map(name_of_field)).is_none())
}

/// The generated keys for which the Secret's annotation asks for new values. None if it names any other key.
pub fn keys_to_rotate(filling: &Filling, secret: &Object) -> Option<Vec<String>> {
    if filling.generated.is_empty() {
        return Some(Vec::new());
    }
    match secret.annotation(marks::ROTATE).as_deref() {
        None => Some(Vec::new()),
        Some("true") => Some(filling.generated.keys().cloned().collect()),
        Some(listed) => {
            listed.split(',').map(|key| Some(filling.generated.get_key_value(key.trim())?.0.clone())).collect()
        }
    }
}
