//! ApiServerSources for the config's kinds, with their ServiceAccount.
//!
//! Each source is a pod, so kinds share one where they can. They cannot when one's API may be missing, because an
//! adapter does not start at all without every API version that it names.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Exit, name_for, namespace_for, rbac};
use crate::cli::note;
use crate::engine::Setup;
use crate::object::{KindSpec, Scope, marks, name};
use crate::settings::Label;

/// Wherever there are ApiServerSources, these are served too.
const ALWAYS_SERVED: &[&str] = &[
    "v1",
    "apiextensions.k8s.io/v1",
    "apps/v1",
    "batch/v1",
    "networking.k8s.io/v1",
    "policy/v1",
    "rbac.authorization.k8s.io/v1",
    "eventing.knative.dev/v1",
    "eventing.knative.dev/v1beta2",
    "flows.knative.dev/v1",
    "messaging.knative.dev/v1",
    "sources.knative.dev/v1",
];

#[derive(clap::Args)]
pub struct SourcesOptions {
    /// Where the sources and the Broker are [default: cluster.namespace, or chandler]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<Label>,
    /// The Broker to send to [default: chandler-events]
    #[arg(long, value_name = "NAME")]
    broker: Option<Label>,
    /// Also watch the built-in kinds of an add-on that the cluster has, like kafka.strimzi.io/v1
    #[arg(long, value_name = "API_VERSION", value_delimiter = ',')]
    with: Vec<String>,
}

/// The kinds that share one source.
struct KindGroup<'a> {
    /// The first kind, whose scope and mode the others have too.
    first: &'a KindSpec,
    resources: Vec<Value>,
}

pub fn objects(setup: &Setup, options: SourcesOptions) -> Result<Vec<Value>, Exit> {
    let settings = &setup.settings;
    let namespace = namespace_for(settings, options.namespace)?;
    let account = name_for(settings, Some("source"));
    let broker = options.broker.map_or_else(|| name_for(settings, Some("events")), |label| label.0);
    let served = served_kinds(setup, &options.with)?;

    let mut rules = Vec::new();
    let mut groups = BTreeMap::new();
    for spec in served {
        let Some(kind) = kind_to_give(spec) else {
            let resource = spec.group_resource();
            note(format!("warning: an ApiServerSource cannot spell the plural {resource}; only resyncs will see it"));
            continue;
        };
        let mut resource = json!({"apiVersion": spec.kind.api_version(), "kind": kind});
        if spec.scope == Scope::Marked {
            resource["selector"] = json!({"matchLabels": {marks::INSTANCE: settings.instance}});
        }
        let group = groups.entry(group_of(spec)).or_insert(KindGroup { first: spec, resources: Vec::new() });
        group.resources.push(resource);
        rules.push(rbac::rule(spec.kind.group(), &spec.resource, &["get", "list", "watch"]));
    }

    let mut objects = rbac::account(&account, &namespace, rules, Vec::new());
    for (group, KindGroup { first, resources }) in groups {
        let mut spec = json!({
            "serviceAccountName": account,
            // A Broker stores and forwards whole events, and a Secret's data must be in none.
            "mode": if first.kind.is_metadata_only() { "Reference" } else { "Resource" },
            "resources": resources,
            "sink": {"ref": {"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "name": broker}},
        });
        if !first.kind.is_cluster_scoped() {
            spec["namespaceSelector"] = json!({});
        }
        let name = name::shorten(&name_for(settings, Some(&group)), name::LABEL_LIMIT);
        let metadata = json!({"name": name, "namespace": namespace});
        objects.push(json!({
            "apiVersion": "sources.knative.dev/v1",
            "kind": "ApiServerSource",
            "metadata": metadata,
            "spec": spec,
        }));
    }
    Ok(objects)
}

/// Returns the kinds whose APIs the cluster is taken to serve, and names the other APIs in a note.
fn served_kinds<'a>(setup: &'a Setup, with: &[String]) -> Result<Vec<&'a KindSpec>, Exit> {
    let specs = || setup.kinds.iter().filter(|spec| !spec.delegated);
    if let Some(unknown) = with.iter().find(|given| !specs().any(|spec| spec.kind.api_version() == *given)) {
        return Err(Exit::usage(format!("--with {unknown}: the config has no kind with that apiVersion")));
    }
    // A kind that the config itself names is taken to be served. Those that are built in need not be.
    let (served, others): (Vec<&KindSpec>, Vec<&KindSpec>) = specs().partition(|spec| {
        let version = spec.kind.api_version();
        !spec.kind.takes_any_version() || ALWAYS_SERVED.contains(&version) || with.iter().any(|given| given == version)
    });
    if !others.is_empty() {
        let versions = Vec::from_iter(BTreeSet::from_iter(others.iter().map(|spec| spec.kind.api_version())));
        note(format!("note: only resyncs will see these APIs, unless you name them in --with: {}", versions.join(",")));
    }
    Ok(served)
}

/// Names the source that a kind belongs to. One with a `namespaceSelector` restarts whenever a namespace comes or
/// goes, and misses what happens meanwhile, so Namespaces have their own.
fn group_of(spec: &KindSpec) -> String {
    let kind = &spec.kind;
    if kind.is_namespace() || kind.is_metadata_only() {
        return spec.resource.clone();
    }
    let api = match kind.api_version() {
        version if ALWAYS_SERVED.contains(&version) => "objects".to_owned(),
        version => version.replace(['.', '/'], "-"),
    };
    if kind.is_cluster_scoped() { format!("cluster-{api}") } else { api }
}

/// A source is given a kind and guesses the resource, so this finds a word from which it guesses right.
fn kind_to_give(spec: &KindSpec) -> Option<String> {
    let guess = |kind: &str| match kind.to_ascii_lowercase() {
        lower if lower.ends_with("endpoints") => lower,
        lower if lower.ends_with('s') => lower + "es",
        lower => lower.strip_suffix('y').map_or(format!("{lower}s"), |stem| format!("{stem}ies")),
    };
    let singular = |(end, new): (&str, &str)| spec.resource.strip_suffix(end).map(|stem| format!("{stem}{new}"));
    let singulars = [("sses", "ss"), ("ies", "y"), ("s", "")].into_iter().filter_map(singular);
    [spec.kind.name().to_owned()].into_iter().chain(singulars).find(|kind| guess(kind) == spec.resource)
}
