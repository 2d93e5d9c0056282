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

pub fn objects(
    setup: &Setup,
    process: &ProcessSettings,
    namespace: Option<Label>,
    relay: bool,
) -> Result<Vec<Value>, Exit> {
    let settings = &setup.settings;
    let namespace = namespace_for(settings, namespace)?;
    let name = name_for(settings, relay.then_some("relay"));

    let (mut cluster_rules, mut own_rules) = (Vec::new(), Vec::new());
    for spec in setup.kinds.iter().filter(|spec| !spec.delegated) {
        let verbs = if relay { vec!["list", "watch"] } else { verbs(setup, spec) };
        if !verbs.is_empty() {
            cluster_rules.push(rule(spec.kind.group(), &spec.resource, &verbs));
        }
    }
    // The worker checks its readers, and the relay at most its senders.
    let has_readers = !relay && settings.cluster.access != Access::None;
    if has_readers || relay && process.senders.relay.as_ref().is_some_and(|checks| checks.oidc.is_some()) {
        cluster_rules.push(rule("authentication.k8s.io", "tokenreviews", &["create"]));
    }
    if has_readers {
        cluster_rules.push(rule("authorization.k8s.io", "subjectaccessreviews", &["create"]));
    }
    if !relay && settings.cluster.access == Access::Write {
        cluster_rules.push(rule("", "events", &["create", "patch"]));
        let grants: BTreeSet<Grant> = setup.registry.planners().flat_map(|planner| planner.grants()).collect();
        for Grant { verb, resource, name } in grants {
            match name {
                Some(name) => cluster_rules.push(
                    json!({"apiGroups": [RBAC], "resources": [resource], "resourceNames": [name], "verbs": [verb]}),
                ),
                // For any name, either verb is as good as cluster-admin.
                None => note(format!(
                    "warning: a rule computes a role's name; grant {verb} on {resource} yourself, for the names that it may have"
                )),
            }
        }
        // Both are created by apply, which is what lets `create` be limited to a name.
        let lease = (!process.kafka.is_on()).then_some(("coordination.k8s.io", "leases"));
        for (group, resource) in lease.into_iter().chain([("", "configmaps")]) {
            let (names, verbs) = ([state_name(&settings.instance)], ["get", "create", "patch"]);
            own_rules
                .push(json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs}));
        }
    }
    Ok(account(&name, &namespace, cluster_rules, own_rules))
}

pub fn rule(group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
}

/// A ServiceAccount, with these rules in the whole cluster and in its own namespace.
pub fn account(name: &str, namespace: &str, cluster_rules: Vec<Value>, own_rules: Vec<Value>) -> Vec<Value> {
    let local = json!({"name": name, "namespace": namespace});
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": local})];
    for (kind, metadata, rules) in [("ClusterRole", json!({"name": name}), cluster_rules), ("Role", local, own_rules)] {
        if !rules.is_empty() {
            objects
                .push(json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules}));
            objects.push(json!({
                "apiVersion": format!("{RBAC}/v1"),
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
            }));
        }
    }
    objects
}

fn verbs(setup: &Setup, spec: &KindSpec) -> Vec<&'static str> {
    let deletes = setup.registry.planners().any(|planner| {
        !planner.keeps(&spec.kind) && planner.uses().iter().any(|used| used.written && used.kind == spec.kind)
    });
    match setup.settings.cluster.access {
        Access::None => Vec::new(),
        Access::Write if deletes => vec!["get", "list", "create", "patch", "delete"],
        Access::Write if spec.written => vec!["get", "list", "create", "patch"],
        Access::Read | Access::Write => vec!["get", "list"],
    }
}
