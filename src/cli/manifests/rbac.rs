//! `manifests rbac`: a ServiceAccount with the least permissions that a config needs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::needs::{Needs, RBAC, Rule, Served};
use super::{Exit, hub, name_for, namespace_for, rule_roles};
use crate::cli::note;
use crate::cluster::Cluster;
use crate::disk::read_config;
use crate::engine::Setup;
use crate::fleet::Loaded;
use crate::planners::Grant;
use crate::protocol::Class;
use crate::settings::{Access, Label};

#[derive(clap::Args)]
pub struct RbacOptions {
    /// The ServiceAccount's namespace [default: cluster.namespace, or chandler]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<Label>,
    /// For the relay, in place of the worker
    #[arg(long)]
    relay: bool,
    /// Ask the cluster for each kind's plural and scope, and for its Rule objects
    #[arg(long)]
    live: bool,
    /// The config, or with --rule the file of Rules, that is being replaced. What it needed is kept, so that its targets can be released
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Only what one Rule object needs, as roles of its own for the worker and the relay. A name is looked up in the cluster
    #[arg(long, value_name = "NAME|FILE", conflicts_with = "relay")]
    pub(super) rule: Option<String>,
}

pub async fn objects(loaded: &Loaded, options: RbacOptions) -> Result<Vec<Value>, Exit> {
    let settings = &loaded.setup.settings;
    let namespace = namespace_for(settings, options.namespace)?;
    if loaded.config.process.fleet.is_some() && !options.relay {
        if options.rule.is_some() {
            return Err(Exit::usage("--rule is for a Rule object, and a hub takes its rules from the config alone"));
        }
        if options.live || options.previous.is_some() {
            return Err(Exit::usage("with a hub's config, --live and --previous need --cluster NAME"));
        }
        note("note: this is for the hub's own cluster; add --cluster NAME for what it needs in a member");
        return Ok(hub::objects(settings, &namespace));
    }
    if let Some(rule) = &options.rule {
        return rule_roles::objects(&loaded.setup, rule, options.previous.as_deref(), &namespace, options.live).await;
    }
    let name = name_for(settings, if options.relay { Some("relay") } else { None });
    let previous = options.previous.map(|path| load_previous(&path, loaded)).transpose()?;
    let mut setup = loaded.setup.clone();
    let mut served = Served::default();
    if options.live {
        let cluster = Cluster::connect(settings).await.map_err(Exit::usage)?;
        if settings.rule_objects.enabled {
            setup = rule_roles::with_rules_of(&cluster, &setup).await?;
        }
        served = discover(&cluster, &Vec::from_iter([&setup].into_iter().chain(&previous))).await?;
    }

    let needs_of = |one: &Arc<Setup>| {
        if options.relay {
            let checks = loaded.config.process.senders.relay.as_ref();
            return Needs::of_relay(one, checks.is_some_and(|checks| checks.oidc.is_some()), &served);
        }
        // A worker that no longer writes releases nothing, and one that did not write has left nothing.
        let access = one.settings.cluster.access.min(settings.cluster.access);
        Needs::of_worker(one, access, &name, &served)
    };
    let mut needs = needs_of(&setup);
    if let Some(former) = previous.as_ref().map(needs_of) {
        for rule in former.cluster_rules {
            needs.add(rule);
        }
        needs.unnamed_grants.extend(former.unnamed_grants);
    }
    warn_of_unnamed_grants(&needs);
    if !options.relay && settings.cluster.access == Access::None {
        let key = if settings.is_member { "this cluster's access in fleet.clusters" } else { "cluster.access" };
        note(format!("warning: {key} is none, so the ServiceAccount gets no permissions; set it to read or write"));
    }
    let written = |rules: &[Rule]| rules.iter().map(manifest_of).collect();
    let mut objects = account(&name, &namespace, written(&needs.cluster_rules), written(&needs.own_rules));
    if !options.relay && settings.cluster.access != Access::None && settings.catalog.enabled {
        objects.push(source_observer_binding(&name, &namespace));
    }
    Ok(objects)
}

pub fn warn_of_unnamed_grants(needs: &Needs) {
    for Grant { verb, resource, .. } in &needs.unnamed_grants {
        note(format!(
            "warning: a rule computes a role's name; grant {verb} on {resource} yourself, for the names that it may have"
        ));
    }
}

fn load_previous(path: &Path, loaded: &Loaded) -> Result<Arc<Setup>, Exit> {
    let mut previous = Loaded::new(read_config(path)?)?;
    if loaded.setup.settings.is_member && previous.config.process.fleet.is_some() {
        previous = previous.for_member(&loaded.setup.settings.cluster.name)?;
    }
    let previous = previous.setup;
    let theirs = &previous.settings.instance;
    let ours = &loaded.setup.settings.instance;
    if theirs != ours {
        return Err(Exit::usage(format!(
            "{} is for the instance {theirs}, whose targets the instance {ours} never releases; \
             use `chandler release` with that config",
            path.display()
        )));
    }
    Ok(previous)
}

/// Asks the cluster about the kinds of these setups, and warns where it knows less, or better, than they do.
pub async fn discover(cluster: &Cluster, setups: &[&Arc<Setup>]) -> Result<Served, Exit> {
    let specs = || setups.iter().flat_map(|setup| setup.kinds.iter());
    let served = Served::discover(cluster, specs().map(|spec| &spec.kind)).await;
    let mut only_read = Vec::new();
    for (kind, failure) in &served.failures {
        if !matches!(failure.class, Class::KindMissing | Class::Rejected) {
            return Err(Exit::failed(format!("cannot ask the cluster about {kind}: {failure}")));
        }
        if specs().any(|spec| spec.kind == *kind && (spec.written || spec.patched)) {
            note(format!("warning: {failure}; its plural is not checked"));
        } else {
            only_read.push(kind.name());
        }
    }
    if !only_read.is_empty() {
        note(format!("note: not served, so their plurals are not checked: {}", only_read.join(", ")));
    }
    for (kind, resource) in &served.resources {
        let is_written = specs().any(|spec| spec.kind == *kind && spec.written);
        if is_written && !resource.namespaced && !kind.is_cluster_scoped() {
            note(format!("note: {kind} is cluster-scoped, so a rule's object of that kind needs `namespace: \"\"`"));
        }
    }
    Ok(served)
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

pub fn manifest_of(needed: &Rule) -> Value {
    let mut manifest = rule(&needed.group, &needed.resource, &needed.verbs);
    if let Some(name) = &needed.name {
        manifest["resourceNames"] = json!([name]);
    }
    manifest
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
            objects.extend(bound_role(kind, &metadata, &rules, name, namespace));
        }
    }
    objects
}

/// A Role or a ClusterRole, and its binding to a ServiceAccount.
pub fn bound_role(kind: &str, metadata: &Value, rules: &[Value], account: &str, namespace: &str) -> [Value; 2] {
    let api_version = format!("{RBAC}/v1");
    let binding = json!({
        "apiVersion": api_version,
        "kind": format!("{kind}Binding"),
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": metadata["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    });
    [json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}), binding]
}
