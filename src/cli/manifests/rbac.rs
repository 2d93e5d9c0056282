//! The least permissions that a config needs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Exit, name_for};
use crate::cli::note;
use crate::cluster::state_name;
use crate::config::{Access, Label};
use crate::engine::Setup;
use crate::object::KindSpec;
use crate::planners::Grant;

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn objects(setup: &Setup, namespace: Option<Label>, relay: bool) -> Result<Vec<Value>, Exit> {
    let config = &setup.config;
    if namespace.as_ref().zip(config.cluster.namespace.as_ref()).is_some_and(|(given, configured)| given != configured)
    {
        return Err(Exit::usage("--namespace differs from cluster.namespace; give one of them"));
    }
    let namespace = namespace.or(config.cluster.namespace.clone()).map_or("chandler".to_owned(), |label| label.0);
    let name = name_for(config, relay.then_some("relay"));

    let (mut cluster_rules, mut own_rules) = (Vec::new(), Vec::new());
    for spec in setup.kinds.iter().filter(|spec| !spec.delegated) {
        let verbs = if relay { vec!["list", "watch"] } else { verbs(setup, spec) };
        if !verbs.is_empty() {
            cluster_rules.push(json!({"apiGroups": [spec.kind.group()], "resources": [spec.resource], "verbs": verbs}));
        }
    }
    if !relay && config.cluster.access != Access::None {
        for (group, resource) in
            [("authentication.k8s.io", "tokenreviews"), ("authorization.k8s.io", "subjectaccessreviews")]
        {
            cluster_rules.push(json!({"apiGroups": [group], "resources": [resource], "verbs": ["create"]}));
        }
    }
    if !relay && config.cluster.access == Access::Write {
        cluster_rules.push(json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]}));
        let grants: BTreeSet<Grant> = setup.planners.iter().flat_map(|planner| planner.grants()).collect();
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
        let lease = (!config.kafka.is_on()).then_some(("coordination.k8s.io", "leases"));
        for (group, resource) in lease.into_iter().chain([("", "configmaps")]) {
            let (names, verbs) = ([state_name(&config.instance)], ["get", "create", "patch"]);
            own_rules
                .push(json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs}));
        }
    }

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
    Ok(objects)
}

fn verbs(setup: &Setup, spec: &KindSpec) -> Vec<&'static str> {
    let deletes = setup.planners.iter().any(|planner| {
        !planner.keeps(&spec.kind) && planner.uses().iter().any(|used| used.written && used.kind == spec.kind)
    });
    match setup.config.cluster.access {
        Access::None => Vec::new(),
        Access::Write if deletes => vec!["get", "list", "create", "patch", "delete"],
        Access::Write if spec.written => vec!["get", "list", "create", "patch"],
        Access::Read | Access::Write => vec!["get", "list"],
    }
}
