//! `manifests rbac --rule`: roles with what one Rule object needs. They go beside those of the chart or the overlay,
//! so that no upgrade takes them away.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::needs::{Needs, RBAC, Served};
use super::rbac::{bound_role, discover, manifest_of, warn_of_unnamed_grants};
use super::{Exit, name_for};
use crate::cli::note;
use crate::cluster::Cluster;
use crate::disk::read_config;
use crate::engine::Setup;
use crate::object::{Key, Kind, KindSpec, Object, name};
use crate::policy::rule_objects_in;
use crate::protocol::{Call, Class, Reply};
use crate::syntax::json;

/// Its value is the Rule's name.
const LABEL: &str = "chandler.dev/rule";

/// `given` is a Rule's name or, since a name has no dot or slash, a file of Rules. What a Rule needed before is kept,
/// so that its former targets can be released: from the `previous` file, and from its roles in the cluster.
pub async fn objects(
    file: &Arc<Setup>,
    given: &str,
    previous: Option<&Path>,
    namespace: &str,
    is_live: bool,
) -> Result<Vec<Value>, Exit> {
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
    let previous = previous.map(|path| rule_objects_in(&read_config(path)?)).transpose()?.unwrap_or_default();
    let mut objects = Vec::new();
    for rule in &rules {
        let versions = [rule].into_iter().chain(previous.iter().filter(|former| former.key == rule.key));
        let setups: Vec<Arc<Setup>> =
            versions.map(|version| file.with_one_rule_alone(version)).collect::<Result<_, _>>().map_err(Exit::usage)?;
        let served = match &cluster {
            Some(cluster) => discover(cluster, &Vec::from_iter(&setups)).await?,
            None => Served::default(),
        };
        for suffix in [None, Some("relay")] {
            let account = name_for(&file.settings, suffix);
            let role = format!("{account}-rule-{}", rule.key.name());
            let mut granted: Vec<Value> = Vec::new();
            for setup in &setups {
                let needs = if suffix.is_some() {
                    Needs::of_relay(setup, false, &served)
                } else {
                    Needs::of_planners(setup, &served)
                };
                warn_of_unnamed_grants(&needs);
                granted.extend(needs.cluster_rules.iter().map(manifest_of));
            }
            if let Some(cluster) = &cluster {
                granted.extend(granted_by(cluster, &role).await);
            }
            let mut seen = HashSet::new();
            granted.retain(|granted| seen.insert(granted.to_string()));
            let metadata = json!({"name": role, "labels": {LABEL: rule.key.name()}});
            objects.extend(bound_role("ClusterRole", &metadata, &granted, &account, namespace));
        }
    }
    Ok(objects)
}

/// The rules of a ClusterRole, if it exists.
async fn granted_by(cluster: &Cluster, role: &str) -> Vec<Value> {
    match cluster.get(&Key::new(&Kind::new(&format!("{RBAC}/v1"), "ClusterRole"), "", role)).await {
        Ok(found) => found.map(|role| json::take_items(&mut role.value(), "rules")).unwrap_or_default(),
        Err(failure) => {
            note(format!("warning: what the ClusterRole {role} grants now is left out: {failure}"));
            Vec::new()
        }
    }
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
