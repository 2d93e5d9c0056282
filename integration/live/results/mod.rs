//! What a subscriber can learn from results alone.

mod actors;
mod readiness;
mod table;

use super::*;

/// Each namespace labelled `noted` gets a ConfigMap, and has a `RuleError` without the label `a`.
const NOTES: &str = "
rules:
- name: notes
  for: {apiVersion: v1, kind: Namespace, selector: noted}
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {a: '${object.metadata.labels.a}', b: kept}}]
";

/// The first result that has these attributes, once there is one. The type is given by its end.
#[track_caller]
fn result_with(bed: &Bed, ty: &str, attributes: Value) -> Value {
    let has_all = |event: &Value| attributes.as_object().unwrap().iter().all(|(name, value)| event[name] == *value);
    found(&format!("there is a result {ty} with {attributes}"), || bed.sink.of_type(ty).into_iter().find(has_all))
}
