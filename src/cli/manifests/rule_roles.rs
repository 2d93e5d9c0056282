//! `manifests rbac --rule`: roles with what one Rule object needs. They go beside those of the chart or the overlay,
//! so that no upgrade takes them away.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::needs::{Needs, Served};
use super::rbac::{bound_role, discover, manifest_of, warn_of_unnamed_grants};
use super::{Exit, name_for};
use crate::cli::note;
use crate::cluster::Cluster;
use crate::disk::read_config;
use crate::engine::Setup;
use crate::object::{Key, Kind, KindSpec, Object, name};
use crate::policy::rule_objects_in;
use crate::protocol::{Call, Class, Reply};

/// Its value is the Rule's name.
const LABEL: &str = "chandler.dev/rule";

/// `given` is a Rule's name or, since a name has no dot or slash, a file of Rules.
pub async fn objects(file: &Arc<Setup>, given: &str, namespace: &str, is_live: bool) -> Result<Vec<Value>, Exit> {
    let is_name = name::is_dns_label(given);
    let cluster =
        if is_name || is_live { Some(Cluster::connect(&file.settings).await.map_err(Exit::usage)?) } else { None };
    let rules = match &cluster {
        Some(cluster) if is_name => Vec::from_iter(cluster.get(&Key::of_rule(given)).await.map_err(Exit::failed)?),
        _ => rule_objects_in(&read_config(Path::new(given))?)?,
    };
    if rules.is_empty() {
        let place = if is_name { "the cluster has no Rule of that name" } else { "there is no Rule object in it" };
        return Err(Exit::usage(format!("--rule {given}: {place}")));
    }
    let mut objects = Vec::new();
    for rule in &rules {
        let setup = file.with_one_rule_alone(rule).map_err(Exit::usage)?;
        let served = match &cluster {
            Some(cluster) => discover(cluster, &[&setup]).await?,
            None => Served::default(),
        };
        objects.extend(roles_for(&setup, rule.key.name(), namespace, &served));
    }
    Ok(objects)
}

fn roles_for(setup: &Setup, rule: &str, namespace: &str, served: &Served) -> Vec<Value> {
    let of_worker = Needs::of_planners(setup, served);
    warn_of_unnamed_grants(&of_worker);
    let mut objects = Vec::new();
    for (suffix, needs) in [(None, of_worker), (Some("relay"), Needs::of_relay(setup, false, served))] {
        let account = name_for(&setup.settings, suffix);
        let metadata = json!({"name": format!("{account}-rule-{rule}"), "labels": {LABEL: rule}});
        let rules: Vec<Value> = needs.cluster_rules.iter().map(manifest_of).collect();
        objects.extend(bound_role("ClusterRole", &metadata, &rules, &account, namespace));
    }
    objects
}

/// The setup with the cluster's Rule objects. One that cannot be used gets a warning.
pub async fn with_rules_of(cluster: &Cluster, file: &Arc<Setup>) -> Result<Arc<Setup>, Exit> {
    let mut rules: Vec<Arc<Object>> = Vec::new();
    let mut failure = None;
    let take = |reply| match reply {
        Reply::Page { items, first: true } => rules = items,
        Reply::Page { items, .. } => rules.extend(items),
        Reply::Failed(failed) if failed.class != Class::KindMissing => failure = Some(failed),
        _ => {}
    };
    cluster.call(Call::List { spec: KindSpec::read(Kind::rule()), selector: None }, take).await;
    if let Some(failure) = failure {
        return Err(Exit::failed(format!("cannot list the Rule objects: {failure}")));
    }
    let setup = file.with_all_rule_objects(rules.iter());
    for (_, flaw) in setup.invalid_rule_objects() {
        note(format!("warning: a Rule object gets no permissions, since it cannot be used: {flaw}"));
    }
    Ok(setup)
}
