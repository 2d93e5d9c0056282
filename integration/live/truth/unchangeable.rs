//! Changes of a claim that an apply alone cannot make.

use serde_json::{Value, json};

use super::installation::{Installation, calls_up_to_date};
use super::with_rules;

const BEFORE: &str = include_str!("cases/unchangeable-before.yaml");
const AFTER: &str = include_str!("cases/unchangeable-after.yaml");

/// The verdict names the field, the object is still the same one, and `plan --live` does not call it up to date.
#[track_caller]
fn assert_immutable(chandler: &Installation, path: &str, before: &Value, field: &str) {
    chandler.expect_verdict("Immutable", &[before["kind"].as_str().unwrap(), field]);
    assert_eq!(chandler.get(path)["metadata"]["uid"], before["metadata"]["uid"]);
    assert!(!calls_up_to_date(&chandler.plan(), before));
}

#[test]
fn a_new_service_name_of_a_stateful_set_and_a_dropped_cluster_ip_none_are_immutable() {
    let mut chandler = Installation::running("fixed-fields", BEFORE);
    let stateful_set = chandler.path("apps/v1", "statefulsets/db");
    let service = chandler.path("v1", "services/web");
    let old_stateful_set = chandler.get(&stateful_set);
    let old_service = chandler.get(&service);
    chandler.configure(AFTER);
    assert_immutable(&chandler, &stateful_set, &old_stateful_set, "serviceName");
    assert_immutable(&chandler, &service, &old_service, "clusterIP");

    // Undoing the change ends both verdicts.
    chandler.configure(BEFORE);
    chandler.worker().settles();
    assert_eq!(chandler.worker().metric("attention_needed"), 0);
    chandler.assert_settled(&[&stateful_set, &service]);
}

#[test]
fn a_fixed_field_that_changes_along_with_one_that_clashes_is_immutable_too() {
    let mut chandler = Installation::running("fixed-and-clashing", BEFORE);
    let path = chandler.path("apps/v1", "statefulsets/db");
    let before = chandler.get(&path);
    chandler.configure(&AFTER.replace("serviceName:", "updateStrategy: {type: OnDelete}\n      serviceName:"));
    assert_immutable(&chandler, &path, &before, "serviceName");
}

#[test]
fn the_strategy_recreate_replaces_a_defaulted_rolling_update_and_an_immutable_config_map_is_made_again() {
    let mut chandler = Installation::running("new-strategy", BEFORE);
    let deployment = chandler.path("apps/v1", "deployments/web");
    let config_map = chandler.path("v1", "configmaps/control");
    let uid = chandler.get(&deployment)["metadata"]["uid"].clone();
    chandler.configure(AFTER);
    chandler.expect(&config_map, "/data/tier", json!("new"));
    chandler.expect(&deployment, "/spec/strategy", json!({"type": "Recreate"}));
    chandler.expect(&deployment, "/metadata/uid", uid);
}

#[test]
fn the_fixed_fields_of_a_storage_class_and_a_priority_class_are_immutable() {
    let config = |disk: &str, priority: u32| {
        with_rules(&format!(
            "- name: classes
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  objects:
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {{name: fast}}
    provisioner: example.com/disks
    parameters: {{disk: {disk}}}
  - {{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {{name: urgent}}, value: {priority}}}"
        ))
    };
    let storage_class = "/apis/storage.k8s.io/v1/storageclasses/fast";
    let priority_class = "/apis/scheduling.k8s.io/v1/priorityclasses/urgent";
    let mut chandler = Installation::running("fixed-classes", &config("ssd", 10));
    let old_storage_class = chandler.get(storage_class);
    let old_priority_class = chandler.get(priority_class);
    chandler.configure(&config("nvme", 20));
    assert_immutable(&chandler, storage_class, &old_storage_class, "parameters");
    assert_immutable(&chandler, priority_class, &old_priority_class, "value");
}

/// The server copies the field to the older `serviceAccount`, which nobody owns, and from there back again.
#[test]
fn a_dropped_service_account_name_goes() {
    let config = |account: &str| {
        with_rules(&format!(
            "- name: team
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {{name: web}}
    spec:
      selector: {{matchLabels: {{app: web}}}}
      template:
        metadata: {{labels: {{app: web}}}}
        spec: {{{account} containers: [{{name: web, image: example.invalid/web}}]}}"
        ))
    };
    let mut chandler = Installation::running("dropped-account", &config("serviceAccountName: powerful,"));
    let deployment = chandler.path("apps/v1", "deployments/web");
    chandler.expect(&deployment, "/spec/template/spec/serviceAccountName", json!("powerful"));
    chandler.configure(&config(""));
    chandler.expect(&deployment, "/spec/template/spec/serviceAccountName", Value::Null);
    chandler.assert_settled(&[&deployment]);
}
