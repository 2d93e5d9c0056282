//! The stored digests that cover uids or resource versions, and so are different in every cluster.
//!
//! Format 1's formulas are written out here, apart from the code under test. The test below shows that they give what
//! the release stored, so the other tests can use them to say what it would have stored in their own cluster.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::fields::{mark, text};
use super::files;

/// 96 bits of SHA-256, with a zero byte after each part.
fn digest(parts: &[&str]) -> String {
    let joined: String = parts.iter().map(|part| format!("{part}\0")).collect();
    format!("{:x}", Sha256::digest(joined))[..24].to_owned()
}

pub fn is_copied_secret(target: &Value) -> bool {
    target["metadata"]["annotations"]["chandler.dev/copied-keys"].is_string()
}

/// The hash on the one copy of a Secret that `inputs/config.yaml` makes.
pub fn copied_secret_hash(source: &Value) -> String {
    let claim = r#"{"metadata":{"labels":{"team":"platform"}}}"#;
    let uid = text(source, "/metadata/uid");
    let version = text(source, "/metadata/resourceVersion");
    digest(&[claim, "Secret/platform/registry", uid, version])
}

pub const TEMPLATED_SECRET: &str = "Secret/shop/templated";

/// The hash that later builds give the one Secret that `inputs/config.yaml` spells out. It covers no value.
pub fn templated_secret_hash() -> String {
    digest(&[r#"{"data":{"password":"(redacted)"}}"#])
}

/// The id of the result of a target's latest write.
pub fn result_id(target: &Value) -> String {
    format!("{}-{}", text(target, "/metadata/uid"), mark(target, "writes"))
}

/// The state's `handover` without the lines that the release does not have, and would pass over.
pub fn released_handover(state: &Value) -> String {
    let is_later = |line: &&str| ["announcement ", "announce ", "problems "].iter().any(|name| line.starts_with(name));
    text(state, "/data/handover").split_inclusive('\n').filter(|line| !is_later(line)).collect()
}

/// The state's `handover` for these targets. The catalog's digest covers no uid, so it is the recorded one.
pub fn handover(targets: &[Value], earlier_state: &Value) -> String {
    let mut sums = BTreeMap::<&str, u64>::new();
    for target in targets {
        let (kind, _) = mark(target, "target").split_once('/').unwrap();
        let fingerprint = u64::from_str_radix(&digest(&[&result_id(target)])[..16], 16).unwrap();
        let sum = sums.entry(kind).or_default();
        *sum = sum.wrapping_add(fingerprint);
    }
    let catalog = text(earlier_state, "/data/handover").lines().find(|line| line.starts_with("catalog ")).unwrap();
    let kinds: String = sums.iter().map(|(kind, sum)| format!("{kind} {sum:016x}\n")).collect();
    format!("{kinds}{catalog}\n")
}

/// What `cluster.approvedDeletes` takes to delete the targets of the rule `team`.
pub fn held_batch(targets: &[Value]) -> String {
    let held = targets.iter().filter(|target| mark(target, "claimants").starts_with("[\"team/"));
    let mut members: Vec<String> =
        held.map(|target| format!("{} {}", mark(target, "target"), text(target, "/metadata/uid"))).collect();
    members.sort();
    let mut parts = vec!["team"];
    parts.extend(members.iter().map(String::as_str));
    format!("batch-{}", digest(&parts))
}

/// Whether a Kafka record with these headers is an object or a hint from the relay's watch.
pub fn is_relayed_change(headers: &Value) -> bool {
    let is_change = headers["ce_type"].as_str().is_some_and(|ty| ty.starts_with("dev.knative.apiserver."));
    is_change && headers["ce_source"] == "/chandler/default/relay"
}

/// An old relay and a new one give one change the same id. A hint does not carry the version that its id covers.
#[track_caller]
pub fn assert_relayed_ids(records: &[Value]) {
    let prefix = "dev.knative.apiserver.resource.";
    let mut checked = 0;
    for record in records.iter().filter(|record| is_relayed_change(&record["headers"])) {
        if let Some(action) = text(record, "/headers/ce_type").strip_prefix(prefix) {
            let version = text(record, "/json/metadata/resourceVersion");
            assert_eq!(record["headers"]["ce_id"], digest(&[text(record, "/key"), version, prefix, action]));
            checked += 1;
        }
    }
    assert!(checked >= 3, "only {checked} records are changes from the relay");
}

#[track_caller]
pub fn assert_stored_digests(targets: &[Value], source: &Value, state: &Value, batch: &Value) {
    let copy = targets.iter().find(|target| is_copied_secret(target)).unwrap();
    assert_eq!(mark(copy, "hash"), copied_secret_hash(source));
    assert_eq!(released_handover(state), handover(targets, state));
    assert_eq!(batch["digest"], held_batch(targets));
}

#[test]
fn the_formulas_give_the_digests_that_the_release_stored() {
    assert_stored_digests(
        &files::read_objects("cluster/targets.jsonl"),
        &files::read_object("cluster/source-secret.json"),
        &files::read_object("cluster/state.json"),
        &files::read_object("cluster/held-batch.json"),
    );
    assert_relayed_ids(&files::read_objects("kafka/events.jsonl"));
}
