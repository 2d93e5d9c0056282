//! What a patch finds in an object and which requests it makes. `integration/live` asks the API server what they do.

mod conflicts;
mod interruptions;
mod marks;
mod members;
mod owners;

use serde_json::{Value, json};

use super::{Host, Patch, PatchRequest, PatchWrite};
use crate::drift::outline;
use crate::object::{Key, Kind, Part, PartMark};

const OURS: &str = "chandler.dev/patch.default.a";
const OTHER_RULES: &str = "chandler.dev/patch.default.b";

/// An object that the rule `a` patches.
#[derive(Clone)]
struct Live {
    key: Key,
    value: Value,
}

impl Live {
    fn new(mut value: Value) -> Self {
        value["metadata"]["managedFields"] = json!([]);
        let host = Key::new(&Kind::new("example.com/v1", "Widget"), "shop", "w");
        Self { key: host.with_part(Part::Patch("a".into())), value }
    }

    /// Adds an entry for a manager that applies.
    fn applied_by(self, manager: &str, fields: Value) -> Self {
        self.with_entry(json!({"manager": manager, "operation": "Apply", "fieldsV1": fields}))
    }

    fn updated_by(self, manager: &str, fields: Value) -> Self {
        self.with_entry(json!({"manager": manager, "operation": "Update", "fieldsV1": fields}))
    }

    fn with_entry(mut self, entry: Value) -> Self {
        self.value["metadata"]["managedFields"].as_array_mut().unwrap().push(entry);
        self
    }

    /// Adds the annotation alone, as anybody could.
    fn marked(mut self, name: &str, mark: &PartMark) -> Self {
        self.value["metadata"]["annotations"][name] = mark.text().into();
        self
    }

    /// Adds what a write of the patch leaves: its mark, and an entry with the mark and those fields.
    fn patched(self, name: &str, patch: &Patch, fields: Value) -> Self {
        self.marked(name, &mark_of(patch)).applied_by(name, with_mark(name, fields))
    }

    fn host(&self) -> Host<'_> {
        Host::new(&self.key, "default", &self.value)
    }

    /// The path and the manager.
    fn conflict(&self, patch: &Patch) -> Option<String> {
        self.host().first_conflict(patch).map(|conflict| format!("{} by {}", conflict.path, conflict.manager))
    }

    fn requests_to_set(&self, patch: &Patch) -> Vec<PatchRequest> {
        self.host().requests(&PatchWrite::Set { patch: patch.clone(), mark: new_mark() })
    }

    fn requests_to_remove(&self) -> Vec<PatchRequest> {
        self.host().requests(&PatchWrite::Remove)
    }
}

fn setting(fields: Value) -> Patch {
    Patch { fields, ..Patch::default() }
}

fn forced(patch: &Patch) -> Patch {
    Patch { force: true, ..patch.clone() }
}

fn level(value: &str) -> Value {
    json!({"metadata": {"labels": {"level": value}}})
}

fn level_field() -> Value {
    json!({"f:metadata": {"f:labels": {"f:level": {}}}})
}

/// An object with a list of these names.
fn pulls(names: &[&str]) -> Value {
    json!({"pulls": names.iter().map(|name| json!({"name": name})).collect::<Value>()})
}

fn appending(names: &[&str]) -> Patch {
    Patch { fields: json!({}), append: pulls(names), ..Patch::default() }
}

fn new_mark() -> PartMark {
    PartMark {
        instance: "default".into(),
        target: "Widget.example.com/shop/w".into(),
        hash: "new".into(),
        claimants: vec!["a/Namespace.v1//shop".into()],
        ..PartMark::default()
    }
}

fn mark_of(patch: &Patch) -> PartMark {
    let fields = outline::of_body(&patch.fields);
    PartMark { hash: "old".into(), fields, appended: patch.append.clone(), force: patch.force, ..new_mark() }
}

fn with_mark(name: &str, mut fields: Value) -> Value {
    fields["f:metadata"]["f:annotations"][format!("f:{name}")] = json!({});
    fields
}

fn body_of(request: &PatchRequest) -> &Value {
    let (PatchRequest::Merge(body) | PatchRequest::Apply { body, .. }) = request;
    body
}

fn mark_in(request: &PatchRequest) -> PartMark {
    serde_json::from_str(body_of(request)["metadata"]["annotations"][OURS].as_str().unwrap()).unwrap()
}

fn last_mark(requests: &[PatchRequest]) -> PartMark {
    mark_in(requests.last().unwrap())
}

/// What the request says outside metadata.
fn content_of(request: &PatchRequest) -> Value {
    let mut content = body_of(request).clone();
    content.as_object_mut().unwrap().remove("metadata");
    content
}

/// Each manager's fields, as the second of the requests sets them.
fn owners_after(requests: &[PatchRequest]) -> Value {
    let entries = body_of(&requests[1])["metadata"]["managedFields"].as_array().unwrap();
    let owners: Value =
        entries.iter().map(|entry| (entry["manager"].as_str().unwrap(), entry["fieldsV1"].clone())).collect();
    assert_eq!(owners.as_object().unwrap().len(), entries.len(), "a manager has two entries");
    owners
}

fn is_forced(requests: &[PatchRequest]) -> bool {
    matches!(requests.last(), Some(PatchRequest::Apply { force: true, .. }))
}

#[test]
fn two_patches_merge_unless_they_give_a_field_two_values_or_differ_in_force() {
    let first = Patch { fields: json!({"data": {"a": "1"}}), ..appending(&["x"]) };
    let second = Patch { fields: json!({"data": {"a": "1", "b": "2"}}), ..appending(&["y", "x"]) };
    assert_eq!(first.merged_with(&second), Some(Patch { append: pulls(&["x", "y"]), ..second.clone() }));
    assert_eq!(first.merged_with(&setting(json!({"data": {"a": "2"}}))), None);
    assert_eq!(first.merged_with(&setting(json!({"data": "text"}))), None);
    assert_eq!(first.merged_with(&forced(&second)), None);
}

#[test]
fn a_plain_patch_is_one_apply_and_so_is_its_release() {
    let patch = setting(level("high"));
    let requests = Live::new(json!({})).applied_by("team", json!({"f:spec": {}})).requests_to_set(&patch);
    assert_eq!((requests.len(), is_forced(&requests)), (1, false));
    assert_eq!(last_mark(&requests), PartMark { hash: "new".into(), ..mark_of(&patch) });

    let live = Live::new(level("high")).patched(OURS, &patch, level_field());
    assert_eq!(live.host().drifted_paths(&patch), [""; 0]);
    assert_eq!(live.requests_to_remove(), [PatchRequest::Apply { body: json!({}), force: false }]);
}
