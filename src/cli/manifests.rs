//! `chandler manifests`: what the cluster needs for a config, so that nobody has to guess permissions.

use serde_json::{Value, json};

use super::{Exit, print};
use crate::cluster::state_name;
use crate::config::{Access, Label};
use crate::engine::Setup;
use crate::object::{KindSpec, yaml};

const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(clap::Subcommand)]
pub enum Which {
    /// A ServiceAccount, with the least permissions that the config needs
    Rbac {
        /// The ServiceAccount's namespace [default: cluster.namespace, or chandler]
        #[arg(short, long, value_name = "NS")]
        namespace: Option<Label>,
        /// For the relay, in place of the worker
        #[arg(long)]
        relay: bool,
    },
}

pub fn run(which: Which, setup: &Setup) -> Result<(), Exit> {
    let Which::Rbac { namespace, relay } = which;
    let objects = rbac(setup, namespace, relay)?;
    print(&objects.iter().map(|object| format!("---\n{}", yaml::write(object))).collect::<String>())
}

fn rbac(setup: &Setup, namespace: Option<Label>, relay: bool) -> Result<Vec<Value>, Exit> {
    let config = &setup.config;
    if namespace.as_ref().zip(config.cluster.namespace.as_ref()).is_some_and(|(given, configured)| given != configured)
    {
        return Err(Exit::usage("--namespace differs from cluster.namespace; give one of them"));
    }
    let namespace = namespace.or(config.cluster.namespace.clone()).map_or("chandler".to_owned(), |label| label.0);
    let instance = Some(config.instance.as_str()).filter(|instance| *instance != "default");
    let name = ["chandler"].into_iter().chain(instance).chain(relay.then_some("relay")).collect::<Vec<_>>().join("-");

    let (mut cluster_rules, mut own_rules) = (Vec::new(), Vec::new());
    for spec in setup.kinds.iter() {
        let verbs = if relay { vec!["list", "watch"] } else { verbs(setup, spec) };
        if !verbs.is_empty() {
            cluster_rules.push(json!({"apiGroups": [spec.kind.group()], "resources": [spec.resource], "verbs": verbs}));
        }
    }
    if !relay && config.cluster.access == Access::Write {
        cluster_rules.push(json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]}));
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
