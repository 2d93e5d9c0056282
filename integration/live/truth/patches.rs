//! A released patch leaves its object as its owners made it, whatever has happened in between.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::api::{Client, path_of};
use super::installation::Installation;
use super::with_rules;
use crate::support::Fault;

/// One rule for each of these, named `a` and `b`. Without `claims` they only keep their permissions.
fn rules(patches: &[Value], claims: bool) -> String {
    let subjects = json!({"apiVersion": "v1", "kind": "Namespace", "selector": "tier=team"});
    let rule = |(patch, name)| json!({"name": name, "for": subjects, "when": claims.to_string(), "patches": [patch]});
    let rules: Vec<String> = patches.iter().zip(["a", "b"]).map(|named| format!("- {}", rule(named))).collect();
    with_rules(&rules.join("\n"))
}

fn object(chandler: &Installation, api_version: &str, kind: &str, mut content: Value) -> Value {
    content["apiVersion"] = api_version.into();
    content["kind"] = kind.into();
    content["metadata"]["namespace"] = chandler.name.as_str().into();
    content["metadata"]["name"] = "host".into();
    content
}

fn account(chandler: &Installation, content: Value) -> Value {
    object(chandler, "v1", "ServiceAccount", content)
}

fn pulls(names: &[&str]) -> Value {
    json!({"imagePullSecrets": names.iter().map(|name| json!({"name": name})).collect::<Value>()})
}

#[test]
fn a_write_that_is_cut_off_after_any_request_is_finished_and_leaves_no_trace_when_released() {
    for requests in [1, 2] {
        let mut chandler = Installation::new(&format!("cut-off-{requests}"));
        let theirs = account(&chandler, pulls(&["theirs"]));
        let path = path_of(&Client::new(&chandler.cluster, "team").apply(&theirs).unwrap());
        let patch = [account(&chandler, json!({"chandler": {"append": pulls(&["ours"])}}))];
        let writes = Arc::new(AtomicUsize::new(0));
        let seen = writes.clone();
        chandler.proxy.inject(move |request| {
            let is_write = request.starts_with("PATCH") && request.contains("/serviceaccounts/host");
            (is_write && seen.fetch_add(1, Ordering::Relaxed) == requests).then(|| Fault::Answer(409, json!({})))
        });
        chandler.configure(&rules(&patch, true));
        chandler.start();
        chandler.expect(&path, "/imagePullSecrets", pulls(&["theirs", "ours"])["imagePullSecrets"].take());
        assert!(super::comes_true(|| chandler.plan().contains("(patch a): up to date")), "{}", chandler.plan());
        assert!(writes.load(Ordering::Relaxed) > requests, "no request was cut off");

        chandler.configure(&rules(&patch, false));
        chandler.expect(&path, "/metadata/annotations", Value::Null);
        let live = chandler.get(&path);
        assert_eq!(live["imagePullSecrets"], theirs["imagePullSecrets"]);
        assert!(!live.to_string().contains("chandler.dev"), "{live}");
    }
}

#[test]
fn a_patch_can_go_from_setting_a_list_to_appending_to_it() {
    let mut chandler = Installation::new("set-then-append");
    let path = path_of(&Client::new(&chandler.cluster, "team").create(&account(&chandler, json!({}))).unwrap());
    chandler.configure(&rules(&[account(&chandler, pulls(&["dropped", "kept"]))], true));
    chandler.start();
    chandler.expect(&path, "/imagePullSecrets/0/name", json!("dropped"));
    chandler.configure(&rules(&[account(&chandler, json!({"chandler": {"append": pulls(&["kept"])}}))], true));
    chandler.expect(&path, "/imagePullSecrets", json!([{"name": "kept"}]));
}

#[test]
fn two_rules_that_set_one_label_can_change_it_together() {
    let mut chandler = Installation::new("change-together");
    let path = path_of(&Client::new(&chandler.cluster, "team").create(&account(&chandler, json!({}))).unwrap());
    let patches = ["old", "new"].map(|level| account(&chandler, json!({"metadata": {"labels": {"level": level}}})));
    let [old, new] = patches.map(|patch| rules(&[patch.clone(), patch], true));
    let are_up_to_date =
        |chandler: &Installation| super::comes_true(|| chandler.plan().contains("Targets: 2 up to date"));
    chandler.configure(&old);
    chandler.start();
    assert!(are_up_to_date(&chandler), "{}", chandler.plan());
    chandler.configure(&new);
    chandler.expect(&path, "/metadata/labels/level", json!("new"));
    assert!(are_up_to_date(&chandler), "{}", chandler.plan());
}

#[test]
fn what_admission_has_added_has_no_owner_and_outlasts_a_patch() {
    let mut chandler = Installation::new("admission-added");
    let stamps = json!({"stamp": "theirs"});
    let content = json!({"metadata": {"labels": stamps, "annotations": stamps}, "data": stamps, "immutable": false});
    let team = Client::new(&chandler.cluster, "team");
    let mut made = team.apply(&object(&chandler, "v1", "ConfigMap", content)).unwrap();
    made["metadata"]["managedFields"][0]["fieldsV1"] = json!({"f:immutable": {}});
    let path = path_of(&team.put(&made).unwrap());
    let ours = json!({"ours": "x"});
    let patch = [object(&chandler, "v1", "ConfigMap", json!({"metadata": {"labels": ours}, "data": ours}))];
    chandler.configure(&rules(&patch, true));
    chandler.start();
    chandler.expect(&path, "/data/ours", json!("x"));

    chandler.configure(&rules(&patch, false));
    chandler.expect(&path, "/data", stamps.clone());
    let metadata = chandler.get(&path)["metadata"].take();
    assert_eq!([&metadata["labels"], &metadata["annotations"]], [&stamps; 2]);
}
