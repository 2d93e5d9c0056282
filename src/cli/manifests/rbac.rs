//! The least permissions that a config needs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Exit, name_for, namespace_for};
use crate::cli::note;
use crate::cluster::state_name;
use crate::engine::Setup;
use crate::object::KindSpec;
use crate::planners::Grant;
use crate::settings::{Access, Label, ProcessSettings};

const RBAC: &str = "rbac.authorization.k8s.io";
const SERVING: &str = "serving.knative.dev";

pub fn objects(
    setup: &Setup,
    process: &ProcessSettings,
    namespace: Option<Label>,
    relay: bool,
) -> Result<Vec<Value>, Exit> {
    let settings = &setup.settings;
    let namespace = namespace_for(settings, namespace)?;
    let name = name_for(settings, if relay { Some("relay") } else { None });

    let mut cluster_rules = Vec::new();
    let mut own_rules = Vec::new();
    for spec in setup.kinds.iter().filter(|spec| !spec.delegated) {
        let verbs = if relay { vec!["list", "watch"] } else { worker_verbs(setup, spec) };
        if !verbs.is_empty() {
            cluster_rules.push(rule(spec.kind.group(), &spec.resource, &verbs));
        }
        if spec.has_condition && !relay && settings.cluster.access == Access::Write {
            cluster_rules.push(rule(spec.kind.group(), &format!("{}/status", spec.resource), &["patch"]));
        }
    }
    // The worker checks its readers, and the relay at most its senders.
    let has_readers = !relay && settings.cluster.access != Access::None;
    let relay_checks_tokens = process.senders.relay.as_ref().is_some_and(|checks| checks.oidc.is_some());
    if has_readers || (relay && relay_checks_tokens) {
        cluster_rules.push(rule("authentication.k8s.io", "tokenreviews", &["create"]));
    }
    if has_readers {
        cluster_rules.push(rule("authorization.k8s.io", "subjectaccessreviews", &["create"]));
    }
    if !relay && settings.cluster.access == Access::Write {
        cluster_rules.push(rule("", "events", &["create", "patch"]));
        cluster_rules.extend(rules_for_grants(setup));
        // The Lease and the state are created by apply, which is what lets `create` be limited to a name.
        let state = state_name(&settings.instance);
        let verbs = ["get", "create", "patch"];
        own_rules.push(rule_for_name("coordination.k8s.io", "leases", &state, &verbs));
        own_rules.push(rule_for_name("", "configmaps", &state, &verbs));
    }
    // Under Knative the worker asks its own Service which revision gets the events.
    if has_readers && setup.kinds.by_resource(SERVING, "services").is_none() {
        own_rules.push(rule_for_name(SERVING, "services", &name, &["get"]));
    }
    let mut objects = account(&name, &namespace, cluster_rules, own_rules);
    if has_readers && settings.catalog.enabled {
        objects.push(source_observer_binding(&name, &namespace));
    }
    Ok(objects)
}

/// Knative's role can read every kind of Source that is installed, which the catalog finds by its CRD.
fn source_observer_binding(account: &str, namespace: &str) -> Value {
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("{account}-source-observer")},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "source-observer"},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    })
}

/// Returns the rules that let the planners bind and write roles, and warns of those that cannot be limited.
fn rules_for_grants(setup: &Setup) -> Vec<Value> {
    let grants: BTreeSet<Grant> = setup.registry.planners().flat_map(|planner| planner.grants()).collect();
    let mut rules = Vec::new();
    for Grant { verb, resource, name } in grants {
        match name {
            Some(name) => rules.push(rule_for_name(RBAC, &resource, &name, &[verb])),
            // For any name, either verb is as good as cluster-admin.
            None => note(format!(
                "warning: a rule computes a role's name; grant {verb} on {resource} yourself, for the names that it may have"
            )),
        }
    }
    rules
}

fn rule_for_name(group: &str, resource: &str, name: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "resourceNames": [name], "verbs": verbs})
}

pub fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
}

/// Makes a ServiceAccount, with these rules in the whole cluster and in its own namespace.
pub fn account(name: &str, namespace: &str, cluster_rules: Vec<Value>, own_rules: Vec<Value>) -> Vec<Value> {
    let local = json!({"name": name, "namespace": namespace});
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": local})];
    for (kind, metadata, rules) in [("ClusterRole", json!({"name": name}), cluster_rules), ("Role", local, own_rules)] {
        if !rules.is_empty() {
            let api_version = format!("{RBAC}/v1");
            objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
            objects.push(json!({
                "apiVersion": api_version,
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
            }));
        }
    }
    objects
}

fn worker_verbs(setup: &Setup, spec: &KindSpec) -> Vec<&'static str> {
    let deletes = setup.registry.planners().any(|planner| {
        !planner.keeps(&spec.kind) && planner.uses().iter().any(|used| used.written && used.kind == spec.kind)
    });
    match setup.settings.cluster.access {
        Access::None => Vec::new(),
        Access::Write if deletes => vec!["get", "list", "create", "patch", "delete"],
        Access::Write if spec.written => vec!["get", "list", "create", "patch"],
        Access::Write if spec.patched => vec!["get", "list", "patch"],
        Access::Read | Access::Write => vec!["get", "list"],
    }
}
