//! Whether a target is right. What the server would store is learned from dry runs, and never worked out here.

use serde_json::{Value, json};

use super::fields::{Fields, REPLICAS, differences, fields_of, is_within};
use super::target::{Mode, Target};
use crate::live::truth::api::Client;
use crate::support::Cluster;

/// What the server makes of the claim alone.
pub fn fresh_fields(cluster: &Cluster, claim: &Value) -> Fields {
    let mut renamed = claim.clone();
    renamed["metadata"]["name"] = "fresh".into();
    let fresh = Client::dry_run(cluster).create(&renamed);
    fields_of(&fresh.unwrap_or_else(|refusal| panic!("shapes.yaml gave an invalid claim: {refusal}\n{claim}")))
}

/// All that is wrong with the live object. Each line starts with the sort of fault.
pub fn faults(cluster: &Cluster, target: &Target) -> Vec<String> {
    let Some(object) = cluster.get(&target.path) else { return vec!["missing: there is no such object".to_owned()] };
    let live = fields_of(&object);
    let mut faults = Vec::new();
    match Client::dry_run(cluster).apply(&target.claim) {
        Ok(applied) => {
            faults
                .extend(differences(&live, &fields_of(&applied)).iter().map(|line| format!("not as claimed: {line}")));
        }
        Err(refusal) => faults.push(format!("claim refused: {refusal}")),
    }
    for (path, value) in &target.written {
        if live.get(path) == Some(value) && target.fresh.get(path) != Some(value) {
            faults.push(format!("left over: {path} is still {value}, as an earlier claim set it"));
        }
    }
    if object["metadata"]["uid"] == target.uid {
        for (path, value) in &target.additions {
            if live.get(path) != Some(value) {
                faults.push(format!("addition lost: somebody else set {path} to {value}"));
            }
        }
    } else if !target.uid.is_null() && !target.changes_fixed_field {
        faults.push("recreated: no field that cannot change called for it".to_owned());
    }
    if target.mode == Mode::Enforce {
        let differences = differences(&enforced(&live, target), &enforced(&target.fresh, target));
        faults.extend(differences.iter().map(|line| format!("not enforced: {line}")));
    }
    faults
}

/// The fields in which an enforced target must equal a fresh one. An empty map may stay where its last key was.
fn enforced(fields: &Fields, target: &Target) -> Fields {
    let mut fields = fields.clone();
    fields.retain(|path, value| !is_within(path, "/metadata") && *value != json!({}));
    if target.was_scaled {
        fields.remove(REPLICAS);
    }
    fields
}

/// Whether the live object differs from a fresh one in a field that cannot change.
pub fn changes_fixed_field(target: &Target, live: &Value) -> bool {
    let fixed = |mut fields: Fields| {
        fields.retain(|path, _| target.shape.fixed.iter().any(|fixed| is_within(path, fixed)));
        fields
    };
    fixed(fields_of(live)) != fixed(target.fresh.clone())
}

/// Of what others have added, the part that has to outlast the worker's next write.
pub fn lasting_additions(cluster: &Cluster, target: &Target) -> Fields {
    if target.additions.is_empty() {
        return Fields::new();
    }
    let mut lasting = target.additions.clone();
    let claimed = fields_of(&target.claim);
    lasting.retain(|path, _| !claimed.contains_key(path));
    let live = cluster.get(&target.path).unwrap();
    let is_autoscaled = |path: &str| path == REPLICAS && scale_owns_replicas(&live);
    match Client::dry_run(cluster).apply(&target.claim) {
        Ok(applied) => {
            let applied = fields_of(&applied);
            lasting.retain(|path, value| applied.get(path) == Some(value));
        }
        // Any of them may be what stands in the claim's way.
        Err(_) => lasting.retain(|path, _| is_autoscaled(path)),
    }
    if target.mode == Mode::Enforce {
        lasting.retain(|path, _| is_within(path, "/metadata") || is_autoscaled(path));
    }
    lasting
}

fn scale_owns_replicas(live: &Value) -> bool {
    let mut entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.any(|entry| entry["subresource"] == "scale" && entry["fieldsV1"]["f:spec"]["f:replicas"].is_object())
}
