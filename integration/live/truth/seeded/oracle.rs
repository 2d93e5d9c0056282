//! Whether a target is right. What the server would store is learned from dry runs, and never worked out here.

use serde_json::{Value, json};

use super::fields::{Fields, REPLICAS, differences, fields_of, is_within, without_marks};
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
    let object = match (cluster.get(&target.path), target.stays_away()) {
        (Some(object), false) => object,
        (Some(_), true) => return vec!["made again: it had been made once".to_owned()],
        (None, false) => return vec!["missing: there is no such object".to_owned()],
        (None, true) => return Vec::new(),
    };
    let mut faults = if target.mode.keeps_content() || target.uid.is_null() {
        faults_against_claim(cluster, target, &object)
    } else {
        faults_against_what_was_left(target, &object)
    };
    if target.mode == Mode::Once && !is_recorded(cluster, target) {
        faults.push("not recorded: its subject does not say that it has been made".to_owned());
    }
    faults
}

fn is_recorded(cluster: &Cluster, Target { namespace, name, .. }: &Target) -> bool {
    let subject = cluster.get(&format!("/api/v1/namespaces/{namespace}")).unwrap();
    subject["metadata"]["annotations"][format!("chandler.dev/once.{namespace}.{name}")].is_string()
}

/// Under `ifAbsent` and `once`, an object that exists gets its marks and nothing else.
fn faults_against_what_was_left(target: &Target, object: &Value) -> Vec<String> {
    let differences = differences(&without_marks(fields_of(object)), &target.as_left);
    let mut faults: Vec<String> = differences.iter().map(|line| format!("not left alone: {line}")).collect();
    if object["metadata"]["uid"] != target.uid {
        faults.push("recreated: it was to be left alone".to_owned());
    }
    if object["metadata"]["labels"]["chandler.dev/instance"] != target.namespace {
        faults.push("not adopted: it has no marks".to_owned());
    }
    faults
}

/// An ignored path has the claim's value in a new object, and otherwise whatever others have left there.
fn faults_in_ignored(target: &Target, object: &Value) -> Vec<String> {
    let live = fields_of(object);
    let wanted = match &target.uid {
        Value::Null => &target.fresh,
        uid if *uid == object["metadata"]["uid"] => &target.as_left,
        _ => return Vec::new(),
    };
    let ignored_in = |fields: &Fields| {
        let mut fields = fields.clone();
        fields.retain(|path, _| {
            // A container that comes or goes does so with its image.
            let name = path.strip_suffix("/image").map(|container| format!("{container}/name"));
            target.ignores(path) && name.is_none_or(|name| live.contains_key(&name) && wanted.contains_key(&name))
        });
        fields
    };
    differences(&ignored_in(&live), &ignored_in(wanted)).iter().map(|line| format!("not ignored: {line}")).collect()
}

fn faults_against_claim(cluster: &Cluster, target: &Target, object: &Value) -> Vec<String> {
    let live = unignored(fields_of(object), target);
    let mut faults = faults_in_ignored(target, object);
    match Client::dry_run(cluster).apply(&target.claim) {
        Ok(applied) => {
            let applied = unignored(fields_of(&applied), target);
            faults.extend(differences(&live, &applied).iter().map(|line| format!("not as claimed: {line}")));
        }
        Err(refusal) => faults.push(format!("claim refused: {refusal}")),
    }
    for (path, value) in &target.written {
        if live.get(path) == Some(value) && target.fresh.get(path) != Some(value) {
            faults.push(format!("left over: {path} is still {value}, as an earlier claim set it"));
        }
    }
    if object["metadata"]["uid"] == target.uid {
        for (path, value) in &unignored(target.additions.clone(), target) {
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

/// Without the empty maps that an ignored value would be in, too.
fn unignored(mut fields: Fields, target: &Target) -> Fields {
    if target.ignored.is_some_and(|ignored| is_within(ignored, "/spec/template")) {
        // It counts the changes to the template, and so those that a dry run makes to the ignored value.
        fields.remove("/metadata/annotations/deprecated.daemonset.template.generation");
    }
    fields.retain(|path, _| !target.ignores(path) && !target.ignored.is_some_and(|ignored| is_within(ignored, path)));
    fields
}

/// The fields in which an enforced target must equal a fresh one. An empty map may stay where its last key was.
fn enforced(fields: &Fields, target: &Target) -> Fields {
    let mut fields = unignored(fields.clone(), target);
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
