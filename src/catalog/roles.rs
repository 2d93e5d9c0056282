//! Which kinds the event mesh is made of, and what part each plays.

use std::collections::{BTreeMap, BTreeSet};

use crate::mirror::Mirror;
use crate::object::{Kind, KindSpec, Object};
use crate::settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Broker,
    Channel,
    Source,
    EventType,
    Trigger,
    Subscription,
}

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

pub fn crd_kind() -> Kind {
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
}

fn configured(config: &settings::Catalog) -> impl Iterator<Item = (KindSpec, Role)> {
    let built_in = BUILT_IN.iter().flat_map(|(api_version, names, role)| {
        names.iter().map(|name| (KindSpec::read(&Kind::in_any_version(api_version, name)), *role))
    });
    let integration_source = Kind::in_any_version("sources.knative.dev/v1alpha1", "IntegrationSource");
    let built_in = built_in.chain([(KindSpec { optional: true, ..KindSpec::read(&integration_source) }, Role::Source)]);
    let listed = [(&config.channels, Role::Channel), (&config.sources, Role::Source)];
    built_in.chain(listed.into_iter().flat_map(|(specs, role)| specs.iter().map(move |spec| (spec.clone(), role))))
}

/// The kinds that the catalog is made from, apart from those that CRDs reveal.
pub fn uses(config: &settings::Catalog) -> Vec<KindSpec> {
    if !config.enabled {
        return Vec::new();
    }
    let read = [
        Kind::namespace().clone(),
        crd_kind(),
        Kind::new("v1", "Service"),
        Kind::in_any_version("serving.knative.dev/v1", "Service"),
    ];
    let all = configured(config)
        .map(|(spec, _)| spec)
        .chain(read.iter().map(KindSpec::read))
        .chain(config.subscribers.clone());
    all.collect()
}

/// The role of a CRD's objects, by Knative's duck labels.
pub fn role_of_crd(crd: &Object) -> Option<Role> {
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

pub fn all(config: &settings::Catalog, mirror: &Mirror) -> BTreeMap<Kind, Role> {
    if !config.enabled {
        return BTreeMap::new();
    }
    let every = discovered(config, mirror).into_iter().chain(configured(config));
    every.map(|(spec, role)| (spec.kind, role)).collect()
}

/// The kinds whose name another group has too. Knative's own are left out, and so keep their entities' short prefix.
pub fn namesakes(roles: &BTreeMap<Kind, Role>) -> BTreeSet<Kind> {
    let has_namesake = |kind: &&Kind| roles.keys().any(|other| other != *kind && other.plural() == kind.plural());
    roles.keys().filter(|kind| !kind.group().ends_with(".knative.dev")).filter(has_namesake).cloned().collect()
}
