//! Which kinds the event mesh is made of, and what part each plays.

use std::collections::{BTreeMap, BTreeSet};

use crate::mirror::{Diff, Mirror};
use crate::object::{Key, Kind, KindSpec, Object};
use crate::settings;
use crate::syntax::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Broker,
    Channel,
    Source,
    EventType,
    Trigger,
    Subscription,
    /// A Sequence or a Parallel.
    Flow,
    /// A Service or the like. It is a part only if it says what it sends.
    Workload,
}

/// On a Source's CRD: a JSON list of the types that its objects send.
const REGISTRY: &str = "registry.knative.dev/eventTypes";
const FLOWS: &str = "flows.knative.dev";

/// EventTypes are read in their stored version where there is a choice, since conversion loses fields.
const BUILT_IN: &[(&str, &[&str], Role)] = &[
    ("eventing.knative.dev/v1", &["Broker"], Role::Broker),
    ("eventing.knative.dev/v1", &["Trigger"], Role::Trigger),
    ("eventing.knative.dev/v1beta2", &["EventType"], Role::EventType),
    ("messaging.knative.dev/v1", &["Channel", "InMemoryChannel"], Role::Channel),
    ("messaging.knative.dev/v1beta1", &["KafkaChannel"], Role::Channel),
    ("messaging.knative.dev/v1", &["Subscription"], Role::Subscription),
    (
        "sources.knative.dev/v1",
        &["ApiServerSource", "ContainerSource", "KafkaSource", "PingSource", "SinkBinding"],
        Role::Source,
    ),
];

/// An older installation's RBAC and relay leave these out, so the catalog does not wait for them.
const OPTIONAL: &[(&str, &[&str], Role)] = &[
    ("sources.knative.dev/v1alpha1", &["IntegrationSource"], Role::Source),
    ("flows.knative.dev/v1", &["Parallel", "Sequence"], Role::Flow),
];

pub fn is_flow(kind: &Kind) -> bool {
    kind.group() == FLOWS
}

pub fn event_type_kind() -> Kind {
    Kind::new("eventing.knative.dev/v1beta2", "EventType")
}

fn crd_kind() -> Kind {
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
}

fn configured(config: &settings::Catalog) -> impl Iterator<Item = (KindSpec, Role)> {
    let specs = |table: &'static [(&str, &[&str], Role)], optional| {
        table.iter().flat_map(move |(api_version, names, role)| {
            let spec = move |name| KindSpec { optional, ..KindSpec::read(&Kind::in_any_version(api_version, name)) };
            names.iter().map(move |name| (spec(name), *role))
        })
    };
    let built_in = specs(BUILT_IN, false).chain(specs(OPTIONAL, true));
    let listed = [(&config.channels, Role::Channel), (&config.sources, Role::Source)];
    built_in.chain(listed.into_iter().flat_map(|(specs, role)| specs.iter().map(move |spec| (spec.clone(), role))))
}

/// The kinds that the catalog is made from, apart from those that CRDs reveal.
pub fn uses(config: &settings::Catalog) -> Vec<KindSpec> {
    if !config.enabled {
        return Vec::new();
    }
    let read = [Kind::namespace().clone(), crd_kind()].map(|kind| KindSpec::read(&kind));
    configured(config).map(|(spec, _)| spec).chain(read).chain(workloads(config)).collect()
}

fn workloads(config: &settings::Catalog) -> impl Iterator<Item = KindSpec> {
    let services = [Kind::new("v1", "Service"), Kind::in_any_version("serving.knative.dev/v1", "Service")];
    services.map(|kind| KindSpec::read(&kind)).into_iter().chain(config.subscribers.clone())
}

/// Whether the changes alter which kinds are Sources or Channels, or what a kind of Source sends.
pub fn changes_kinds(diffs: &[Diff]) -> bool {
    let meaning = |crd: Option<&Object>| (crd.and_then(role_of_crd), crd.and_then(|crd| crd.annotation(REGISTRY)));
    diffs.iter().any(|diff| diff.key.kind().is_crd() && meaning(diff.old.as_deref()) != meaning(diff.new.as_deref()))
}

/// The role of a CRD's objects, by Knative's duck labels.
fn role_of_crd(crd: &Object) -> Option<Role> {
    let ducks = [("duck.knative.dev/source", Role::Source), ("messaging.knative.dev/subscribable", Role::Channel)];
    ducks.into_iter().find(|(label, _)| crd.labels.get(label) == Some("true")).map(|(_, role)| role)
}

/// The Sources and Channels that CRDs reveal.
/// Only a CRD's metadata is held. Its name gives the resource, and discovery the rest.
pub fn discovered(config: &settings::Catalog, mirror: &Mirror) -> Vec<(KindSpec, Role)> {
    if !config.enabled {
        return Vec::new();
    }
    let found = mirror.objects(&crd_kind()).filter_map(|crd| {
        let role = role_of_crd(crd)?;
        let (plural, group) = crd.key.name().split_once('.')?;
        // No RBAC can be derived for a kind that the config does not know.
        Some((KindSpec { delegated: true, ..KindSpec::read(&Kind::of_crd(group, plural)) }, role))
    });
    found.collect()
}

/// The types that the CRD of a kind of Source says that its objects send.
fn registered_types(kind: &Kind, mirror: &Mirror) -> Option<Vec<String>> {
    let crd = mirror.get(&Key::new(&crd_kind(), "", &format!("{}.{}", kind.plural(), kind.group())))?;
    let entries = json::parse(crd.annotation(REGISTRY)?.as_bytes()).ok()?;
    let types = entries.as_array()?.iter().filter_map(|entry| entry["type"].as_str());
    Some(types.filter(|ty| !ty.is_empty()).map(str::to_owned).collect())
}

#[derive(Default)]
pub struct Roles {
    by_kind: BTreeMap<Kind, Role>,
    /// The kinds whose name another group has too. Knative's own are left out, and so keep their entities' short prefix.
    namesakes: BTreeSet<Kind>,
    registered: BTreeMap<Kind, Vec<String>>,
}

impl Roles {
    pub fn new(config: &settings::Catalog, mirror: &Mirror) -> Self {
        if !config.enabled {
            return Self::default();
        }
        let every = discovered(config, mirror).into_iter().chain(configured(config));
        let mut by_kind: BTreeMap<Kind, Role> = every.map(|(spec, role)| (spec.kind, role)).collect();
        let has_namesake = |kind: &&Kind| by_kind.keys().any(|other| other != *kind && other.plural() == kind.plural());
        let foreign = by_kind.keys().filter(|kind| !kind.group().ends_with(".knative.dev"));
        let namesakes = foreign.filter(has_namesake).cloned().collect();
        let registered =
            by_kind.keys().filter_map(|kind| Some((kind.clone(), registered_types(kind, mirror)?))).collect();
        for spec in workloads(config) {
            by_kind.entry(spec.kind).or_insert(Role::Workload);
        }
        Self { by_kind, namesakes, registered }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.by_kind.keys()
    }

    pub fn of(&self, kind: &Kind) -> Option<Role> {
        self.by_kind.get(kind).copied()
    }

    pub fn has_namesake(&self, kind: &Kind) -> bool {
        self.namesakes.contains(kind)
    }

    pub fn registered(&self, kind: &Kind) -> &[String] {
        self.registered.get(kind).map_or(&[], Vec::as_slice)
    }
}
