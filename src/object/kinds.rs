//! The kinds that a config uses, and how much of each is mirrored.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::kind::{is_api_version, plural_of, split_api_version};
use super::{Detail, Kind, name};

/// Which objects of a kind are listed and kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Only those that carry our label, for a kind that is written but never read.
    Marked,
    Everything,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KindSpec {
    pub kind: Kind,
    /// The name in URLs, audit events and RBAC rules. It differs from the kind's plural only if that is irregular.
    pub resource: String,
    pub scope: Scope,
    /// Whether some planner may claim objects of this kind.
    pub written: bool,
    /// Whether some planner may claim fields of other people's objects of this kind. That never makes them ours.
    pub patched: bool,
    /// Whether some planner puts a condition in the status of its objects.
    pub has_condition: bool,
    /// Permissions on it are for each namespace's owner to grant, so it is normal that it cannot be listed.
    pub delegated: bool,
    /// It was built in after the first release, whose RBAC and relay leave it out. Nothing waits for what they lack.
    pub optional: bool,
}

/// Resources that are known to have no namespace, besides Namespaces. Others say so themselves, by arriving without one.
const CLUSTER_SCOPED: &[(&str, &[&str])] = &[
    ("", &["nodes", "persistentvolumes"]),
    ("apiextensions.k8s.io", &["customresourcedefinitions"]),
    ("apiregistration.k8s.io", &["apiservices"]),
    ("cert-manager.io", &["clusterissuers"]),
    ("chandler.dev", &["rules"]),
    ("gateway.networking.k8s.io", &["gatewayclasses"]),
    ("networking.k8s.io", &["ingressclasses"]),
    ("node.k8s.io", &["runtimeclasses"]),
    ("rbac.authorization.k8s.io", &["clusterroles", "clusterrolebindings"]),
    ("scheduling.k8s.io", &["priorityclasses"]),
    ("storage.k8s.io", &["storageclasses", "csidrivers", "csinodes", "volumeattachments"]),
];

impl Kind {
    pub fn is_cluster_scoped(&self) -> bool {
        self.is_namespace()
            || self.group() == "admissionregistration.k8s.io"
            || CLUSTER_SCOPED.iter().any(|(group, plurals)| plurals.contains(&self.plural()) && *group == self.group())
    }

    /// A kind from a config, whose parts will go into URLs.
    pub fn checked(api_version: &str, name: &str) -> Result<Self, String> {
        if !is_api_version(api_version) {
            return Err(format!("{api_version:?} is not an apiVersion; write it like v1 or apps/v1"));
        }
        if !name::is_dns_label(&name.to_ascii_lowercase()) {
            return Err(format!("{name:?} is not a kind; write it like ConfigMap"));
        }
        Ok(Self::new(api_version, name))
    }
}

impl KindSpec {
    pub fn read(kind: &Kind) -> Self {
        Self {
            kind: kind.clone(),
            resource: kind.plural().to_owned(),
            scope: Scope::Everything,
            written: false,
            patched: false,
            has_condition: false,
            delegated: false,
            optional: false,
        }
    }

    pub fn written(kind: &Kind) -> Self {
        Self { scope: Scope::Marked, written: true, ..Self::read(kind) }
    }

    /// For a kind whose objects have parts of ours, or may.
    pub fn hosting(kind: &Kind) -> Self {
        Self::read(&kind.with_detail(Detail { parts: true, ..kind.detail() }))
    }

    pub fn patched(kind: &Kind) -> Self {
        Self { patched: true, ..Self::hosting(kind) }
    }

    pub fn served_as(self, resource: Option<String>) -> Self {
        Self { resource: resource.unwrap_or(self.resource), ..self }
    }

    /// Whether a listing for one serves the other.
    pub fn lists_like(&self, other: &Self) -> bool {
        (self.scope, &self.resource, self.kind.version()) == (other.scope, &other.resource, other.kind.version())
            && self.kind.detail() == other.kind.detail()
    }

    /// `brokers.eventing.knative.dev`, as RBAC errors and kubectl spell it.
    pub fn group_resource(&self) -> String {
        format!("{}.{}", self.resource, self.kind.group()).trim_end_matches('.').to_owned()
    }

    /// `deployments.apps/v1`
    pub fn schema(&self) -> String {
        format!("{}/{}", self.group_resource(), self.kind.version())
    }

    /// Reads `pods/v1` or `deployments.apps/v1`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a kind; write it like pods/v1 or deployments.apps/v1");
        let (names, version) = text.split_once('/').ok_or_else(wrong)?;
        let (resource, api_version) = match names.split_once('.') {
            Some((resource, group)) => (resource, format!("{group}/{version}")),
            None if version.contains('/') => return Err(wrong()),
            None => (names, version.to_owned()),
        };
        if !name::is_dns_label(resource) || !is_api_version(&api_version) {
            return Err(wrong());
        }
        Ok(Self::read(&Kind::of_resource(&api_version, resource)))
    }
}

#[derive(serde::Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LongForm {
    /// Like v1 or apps/v1.
    api_version: String,
    /// Like ConfigMap.
    kind: String,
    /// The kind's plural, where that is irregular.
    resource: Option<String>,
}

impl JsonSchema for KindSpec {
    fn schema_name() -> Cow<'static, str> {
        "Kind".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string", "pattern": "/"}, generator.subschema_for::<LongForm>()]})
    }
}

/// In a config, a kind is `pods/v1`, or `{apiVersion, kind, resource}` where its plural is irregular.
impl<'de> Deserialize<'de> for KindSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct KindSpecVisitor;
        impl<'de> Visitor<'de> for KindSpecVisitor {
            type Value = KindSpec;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a kind such as pods/v1, or a map with apiVersion and kind")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<KindSpec, E> {
                KindSpec::parse(text).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<KindSpec, A::Error> {
                let long = LongForm::deserialize(de::value::MapAccessDeserializer::new(map))?;
                let kind = Kind::checked(&long.api_version, &long.kind).map_err(de::Error::custom)?;
                let spec = KindSpec::read(&kind);
                match long.resource {
                    Some(resource) if name::is_dns_label(&resource) => Ok(KindSpec { resource, ..spec }),
                    Some(resource) => Err(de::Error::custom(format!("{resource:?} is not a resource name"))),
                    None => Ok(spec),
                }
            }
        }
        deserializer.deserialize_any(KindSpecVisitor)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Kinds {
    /// The value of our ownership label, which bounds [`Scope::Marked`].
    pub instance: String,
    specs: BTreeMap<Kind, KindSpec>,
    /// Kinds that this config or an earlier one has written.
    pub recorded: BTreeSet<Kind>,
    /// There is no cluster access, so a kind is listed only if a relay does it.
    pub are_only_relayed: bool,
}

impl Kinds {
    pub fn new(instance: &str) -> Self {
        Self { instance: instance.to_owned(), ..Self::default() }
    }

    /// Adds a use of a kind. The mirror holds one version of each kind, so two uses must agree on it.
    pub fn add(&mut self, spec: KindSpec) -> Result<(), String> {
        let Some(known) = self.specs.get_mut(&spec.kind) else {
            self.specs.insert(spec.kind.clone(), spec);
            return Ok(());
        };
        if !known.kind.takes(spec.kind.api_version()) && !spec.kind.takes_any_version() {
            let kind = &known.kind;
            let one = known.kind.version();
            let other = spec.kind.version();
            return Err(format!("{kind} is used both as {one} and as {other}; use {one} throughout"));
        }
        if spec.resource != spec.kind.plural() {
            known.resource = spec.resource;
        }
        let detail = known.kind.detail().union(spec.kind.detail());
        // The stricter use decides the version, and either may know the name.
        if known.kind.takes_any_version() != spec.kind.takes_any_version() || !known.kind.is_named() {
            let strict = if known.kind.takes_any_version() { &spec.kind } else { &known.kind };
            let named = if known.kind.is_named() { &known.kind } else { &spec.kind };
            known.kind = if named.is_named() { Kind::new(strict.api_version(), named.name()) } else { strict.clone() };
        }
        known.kind = known.kind.with_detail(detail);
        known.delegated &= spec.delegated;
        known.optional &= spec.optional;
        known.scope = known.scope.max(spec.scope);
        known.written |= spec.written;
        known.patched |= spec.patched;
        known.has_condition |= spec.has_condition;
        Ok(())
    }

    /// Has the parts of a kind's objects mirrored, in whichever version the kind is in use.
    pub fn add_host(&mut self, kind: &Kind) {
        let known = self.specs.entry(kind.clone()).or_insert_with(|| KindSpec::read(kind));
        known.kind = KindSpec::hosting(&known.kind).kind;
        known.scope = Scope::Everything;
    }

    /// A config that only reads a kind may know it by its plural alone, and a target's key must have its name.
    pub fn learn_name(&mut self, named: &Kind) {
        if let Some(known) = self.specs.get_mut(named).filter(|known| !known.kind.is_named()) {
            known.kind = Kind::new(known.kind.api_version(), named.name()).with_detail(known.kind.detail());
        }
    }

    pub fn add_if_new(&mut self, spec: KindSpec) {
        self.specs.entry(spec.kind.clone()).or_insert(spec);
    }

    /// Marks on an object of any other kind were put there by somebody else, and must not get it deleted.
    pub fn may_own(&self, kind: &Kind) -> bool {
        self.recorded.contains(kind) || self.get(kind).is_some_and(|spec| spec.written)
    }

    pub fn get(&self, kind: &Kind) -> Option<&KindSpec> {
        self.specs.get(kind)
    }

    /// The same kind, with the detail in which it is in use.
    pub fn in_detail(&self, kind: &Kind) -> Kind {
        kind.with_detail(self.get(kind).map(|spec| spec.kind.detail()).unwrap_or_default())
    }

    /// The spec for an object's `apiVersion` and `kind`, whichever version the spec asks for.
    pub fn by_name(&self, api_version: &str, name: &str) -> Option<&KindSpec> {
        let group = split_api_version(api_version).0;
        let is_named_so = |kind: &Kind| kind.name() == name && kind.is_named() && kind.group() == group;
        self.iter().find(|spec| is_named_so(&spec.kind)).or_else(|| {
            let plural = plural_of(name);
            self.iter().find(|spec| spec.kind.plural() == plural && spec.kind.group() == group)
        })
    }

    pub fn by_resource(&self, group: &str, resource: &str) -> Option<&KindSpec> {
        self.iter().find(|spec| spec.resource == resource && spec.kind.group() == group)
    }

    /// The spec of any kind. For one that is not in use, the resource is taken to be its plural.
    pub fn describe(&self, kind: &Kind) -> KindSpec {
        self.get(kind).cloned().unwrap_or_else(|| KindSpec::read(kind))
    }

    pub fn iter(&self) -> impl Iterator<Item = &KindSpec> {
        self.specs.values()
    }

    /// The kinds that only one of the two has, or that a listing for the other does not serve.
    pub fn listed_otherwise_than(&self, other: &Self) -> BTreeSet<Kind> {
        let is_same = |kind: &Kind| self.get(kind).zip(other.get(kind)).is_some_and(|(a, b)| a.lists_like(b));
        self.specs.keys().chain(other.specs.keys()).filter(|kind| !is_same(kind)).cloned().collect()
    }

    /// The label selector to list and watch a kind with, if any.
    pub fn selector(&self, spec: &KindSpec) -> Option<String> {
        match spec.scope {
            Scope::Marked => Some(format!("{}={}", super::marks::INSTANCE, self.instance)),
            Scope::Everything => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_that_is_both_read_and_written_is_mirrored_whole() {
        let mut kinds = Kinds::new("default");
        kinds.add(KindSpec::written(Kind::broker())).unwrap();
        assert_eq!(kinds.selector(kinds.get(Kind::broker()).unwrap()).unwrap(), "chandler.dev/instance=default");
        kinds.add(KindSpec::parse("brokers.eventing.knative.dev/v1").unwrap()).unwrap();
        let spec = kinds.by_name("eventing.knative.dev/v9", "Broker").unwrap();
        assert_eq!((spec.scope, spec.written, spec.kind.name()), (Scope::Everything, true, "Broker"));
    }

    #[test]
    fn two_versions_of_one_kind_are_refused() {
        let mut kinds = Kinds::new("default");
        kinds.add(KindSpec::read(Kind::broker())).unwrap();
        let error = kinds.add(KindSpec::parse("brokers.eventing.knative.dev/v2").unwrap()).unwrap_err();
        assert!(error.contains("both as v1 and as v2"), "{error}");
    }

    #[test]
    fn a_misspelled_kind_is_refused() {
        for text in ["pods", "Pod/v1", "deployments/apps/v1", "pods/", "pods./v1", "../v1"] {
            assert!(KindSpec::parse(text).is_err(), "{text}");
        }
    }
}
