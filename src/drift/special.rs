//! What particular kinds do that managedFields does not show.

use serde_json::Value;

use super::lookup::name_of_field;
use crate::object::fields::FieldSet;
use crate::object::{Kind, Object};
use crate::syntax::json;

/// Where the built-in kinds have a pod's spec.
const POD_SPECS: &[&[&str]] =
    &[&["spec"], &["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"]];
/// Two names of one field in a pod's spec. The API server fills in either from the other.
const TWIN_FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];
/// The API server gives a Job's pods these labels, and a selector for them.
const JOB_LABELS: &[&str] =
    &["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
/// Groups under `k8s.io` that CRDs define, and not the API server.
const CUSTOM_GROUPS: &[&str] = &[
    "autoscaling.k8s.io",
    "gateway.networking.k8s.io",
    "groupsnapshot.storage.k8s.io",
    "policy.networking.k8s.io",
    "snapshot.storage.k8s.io",
];

/// A custom resource is stored as it is sent, while a built-in kind loses its `0`, `""`, `false`, `[]` and `{}`.
pub fn keeps_empty_values(kind: &Kind) -> bool {
    let group = kind.group();
    CUSTOM_GROUPS.contains(&group) || (group.contains('.') && !group.ends_with(".k8s.io"))
}

/// A change of a Service's type clears the fields that do not go with it, and leaves them in their owner's entry.
pub fn clears_fields_silently(kind: &Kind) -> bool {
    kind.is_core("services")
}

fn is_aggregated_role(kind: &Kind, claim: &Value) -> bool {
    (kind.group(), kind.plural()) == ("rbac.authorization.k8s.io", "clusterroles")
        && claim["aggregationRule"].is_object()
}

/// An aggregated ClusterRole is written with `rules: []`, and its rules are the controller's to fill in.
pub fn leave_out_controllers_fields(kind: &Kind, claim: &mut Value) {
    if is_aggregated_role(kind, claim) && json::items(claim, "/rules").is_empty() {
        json::take(claim, "rules");
    }
}

/// Fields that the cluster fills in and that cannot go again. Whoever owns them, they are no addition.
pub fn left_to_the_cluster(kind: &Kind, claim: &Value) -> FieldSet {
    let mut fields = FieldSet::default();
    let mut add = |path: &[&str]| fields.add_all(&field_at(path));
    match (kind.group(), kind.plural()) {
        _ if is_aggregated_role(kind, claim) => add(&["rules"]),
        ("", "persistentvolumeclaims") => {
            add(&["spec", "volumeName"]);
            add(&["spec", "storageClassName"]);
        }
        ("batch", "jobs") => {
            add(&["spec", "selector"]);
            for label in JOB_LABELS {
                add(&["spec", "template", "metadata", "labels", label]);
            }
        }
        _ => {}
    }
    fields
}

pub fn may_have_twin_fields(object: &Object) -> bool {
    object.mentions(TWIN_FIELDS[0])
}

/// Both twins, wherever `earlier` has one and the claim has neither. The other would bring its value back.
pub fn dropped_twin_fields(live: &Value, earlier: &Value, claim: &Value) -> FieldSet {
    let mut fields = FieldSet::default();
    for path in POD_SPECS {
        let twins_in = |object: &Value| {
            let pod_spec = path.iter().fold(object, |value, field| &value[field]);
            TWIN_FIELDS.iter().filter(|twin| pod_spec.get(twin).is_some()).count()
        };
        if twins_in(earlier) > 0 && twins_in(claim) == 0 && twins_in(live) == TWIN_FIELDS.len() {
            for twin in TWIN_FIELDS {
                fields.add_all(&field_at(&[path, &[twin][..]].concat()));
            }
        }
    }
    fields
}

/// The path of a field that the claim does not set, and that the API server keeps without a word if an apply drops it.
pub fn fixed_leftover<'a>(claim: impl FnOnce() -> &'a Value, object: &Object) -> Option<&'static str> {
    if !object.key.kind().is_core("services") || !object.mentions(r#""clusterIP":"None""#) {
        return None;
    }
    let spec = &claim()["spec"];
    let asks_for_an_address = spec["clusterIP"].as_str().is_none_or(str::is_empty)
        && json::items(spec, "/clusterIPs").is_empty()
        && spec["type"] != "ExternalName";
    (asks_for_an_address && object.value()["spec"]["clusterIP"] == "None").then_some("spec.clusterIP")
}

fn field_at(path: &[&str]) -> FieldSet {
    FieldSet::of_path(&path.iter().map(|field| name_of_field(field)).collect::<Vec<_>>())
}

/// Whether the list at these fields of a whole object is stored as it is written, but for what [`essence_of`] leaves
/// out. A further field in one of its members is then no default, and changes what the member allows.
pub fn has_exact_members(object: &Value, path: &[&str]) -> bool {
    matches!(
        (json::text(object, "/apiVersion"), path),
        ("v1" | "apps/v1" | "batch/v1", [.., "tolerations"])
            | ("rbac.authorization.k8s.io/v1", ["rules"])
            | ("networking.k8s.io/v1", ["spec", "ingress" | "egress"])
    )
}

/// A member of such a list, without the fields that mean the same when they are unset. An empty selector is not one.
pub fn essence_of(member: &Value) -> Value {
    let says_nothing = |field: &str, value: &Value| match value {
        Value::Null => true,
        Value::String(text) => text.is_empty() || (field == "protocol" && text == "TCP"),
        Value::Array(members) => members.is_empty(),
        Value::Object(members) => field == "matchLabels" && members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    };
    match member {
        Value::Object(fields) => fields
            .iter()
            .filter(|(field, value)| !says_nothing(field.as_str(), value))
            .map(|(field, value)| (field.clone(), essence_of(value)))
            .collect(),
        Value::Array(members) => members.iter().map(essence_of).collect(),
        _ => member.clone(),
    }
}
