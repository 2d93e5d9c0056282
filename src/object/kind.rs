//! A kind of Kubernetes object.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use compact_str::CompactString;

/// Two kinds are equal when their group and plural are: audit events name a resource and objects name a kind,
/// and the plural is what both can be brought to. The API version is carried along but is not compared.
#[derive(Clone)]
pub struct Kind(Arc<Names>);

/// The alignment keeps these off the cache line of the reference count, which every new key changes on any thread.
#[derive(Clone)]
#[repr(align(64))]
struct Names {
    /// The plural's first bytes, which settle most comparisons. One event makes dozens.
    start: u128,
    group: CompactString,
    plural: CompactString,
    version: CompactString,
    name: CompactString,
    api_version: CompactString,
    any_version: bool,
    detail: Detail,
}

/// What is kept of a kind's objects beyond the usual. Like the version, it is carried along and is not compared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Detail {
    /// The parts that an object has, and who owns which of its fields.
    pub parts: bool,
    /// A Secret's type. It is not metadata, so whole Secrets have to be asked for.
    pub secret_type: bool,
}

impl Detail {
    pub fn union(self, other: Self) -> Self {
        Self { parts: self.parts || other.parts, secret_type: self.secret_type || other.secret_type }
    }
}

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        Self::build(api_version, name, plural_of(name), false)
    }

    /// A kind of which any version will do, with the one to try first.
    pub fn in_any_version(api_version: &str, name: &str) -> Self {
        Self::build(api_version, name, plural_of(name), true)
    }

    /// A kind known only by its resource, as in `pods/v1`. The resource stands in for its name.
    pub fn of_resource(api_version: &str, resource: &str) -> Self {
        Self::build(api_version, resource, resource.to_owned(), false)
    }

    /// A kind known only by the name of its CRD, in whichever version is served.
    pub fn of_crd(group: &str, plural: &str) -> Self {
        Self::build(&format!("{group}/v1"), plural, plural.to_owned(), true)
    }

    fn build(api_version: &str, name: &str, plural: String, any_version: bool) -> Self {
        let (group, version) = split_api_version(api_version);
        let start = std::array::from_fn(|place| plural.as_bytes().get(place).copied().unwrap_or_default());
        Self(Arc::new(Names {
            start: u128::from_be_bytes(start),
            group: group.into(),
            plural: plural.into(),
            version: version.into(),
            name: name.into(),
            api_version: api_version.into(),
            any_version,
            detail: Detail::default(),
        }))
    }

    pub fn with_detail(&self, detail: Detail) -> Self {
        if detail == self.detail() { self.clone() } else { Self(Arc::new(Names { detail, ..Names::clone(&self.0) })) }
    }

    pub fn detail(&self) -> Detail {
        self.0.detail
    }

    pub fn namespace() -> &'static Self {
        static KIND: LazyLock<Kind> = LazyLock::new(|| Kind::new("v1", "Namespace"));
        &KIND
    }

    /// Reading rules takes a permission on this kind, wherever they come from.
    pub fn rule() -> &'static Self {
        static KIND: LazyLock<Kind> = LazyLock::new(|| Kind::new("chandler.dev/v1alpha1", "Rule"));
        &KIND
    }

    pub fn broker() -> &'static Self {
        static KIND: LazyLock<Kind> = LazyLock::new(|| Kind::new("eventing.knative.dev/v1", "Broker"));
        &KIND
    }

    pub fn group(&self) -> &str {
        &self.0.group
    }

    pub fn plural(&self) -> &str {
        &self.0.plural
    }

    pub fn version(&self) -> &str {
        &self.0.version
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    pub fn takes_any_version(&self) -> bool {
        self.0.any_version
    }

    /// Whether an object of this kind in that version can be taken as it is.
    pub fn takes(&self, api_version: &str) -> bool {
        self.0.any_version || api_version == self.api_version()
    }

    /// False for a kind made by [`Kind::of_resource`] or [`Kind::of_crd`].
    pub fn is_named(&self) -> bool {
        self.0.name != self.0.plural
    }

    /// Equal kinds may differ in version, in detail, or in being named.
    pub fn is_spelled_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.name(), self.api_version(), self.0.any_version, self.detail())
                == (other.name(), other.api_version(), other.0.any_version, other.detail())
    }

    pub fn is_core(&self, plural: &str) -> bool {
        self.group().is_empty() && self.plural() == plural
    }

    pub fn is_namespace(&self) -> bool {
        self.is_core("namespaces")
    }

    pub fn is_secret(&self) -> bool {
        self.is_core("secrets")
    }

    pub fn is_crd(&self) -> bool {
        self.identity() == ("customresourcedefinitions", "apiextensions.k8s.io")
    }

    /// Only the metadata is asked for and held: a Secret's data is none of our business, and a CRD's schema is huge.
    pub fn is_metadata_only(&self) -> bool {
        self.is_secret() || self.is_crd()
    }

    /// Deleting one of these destroys what users put in it, so it is kept by default and never recreated.
    pub fn holds_data(&self) -> bool {
        self.is_namespace() || self.is_core("persistentvolumeclaims") || self == Self::broker()
    }

    /// `Kind.version.group`, the form that kubectl accepts.
    pub fn qualified(&self) -> String {
        format!("{}.{}.{}", self.name(), self.version(), self.group()).trim_end_matches('.').to_owned()
    }

    pub fn from_qualified(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('.')?;
        let api_version = match rest.split_once('.') {
            Some((version, group)) => format!("{group}/{version}"),
            None => rest.to_owned(),
        };
        if name.is_empty() || !is_api_version(&api_version) {
            return None;
        }
        Some(Self::new(&api_version, name))
    }

    fn identity(&self) -> (&str, &str) {
        (self.plural(), self.group())
    }
}

/// The group, empty for the core group, and the version.
pub(super) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(super) fn is_api_version(text: &str) -> bool {
    let (group, version) = split_api_version(text);
    super::name::is_dns_label(version) && (!text.contains('/') || super::name::is_dns_subdomain(group))
}

pub(super) fn plural_of(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    if lower == "endpoints" {
        return lower;
    }
    match lower.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| lower.ends_with(end)) => lower + "es",
        _ => lower + "s",
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.start == other.0.start && self.identity() == other.identity())
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.start.hash(state);
    }
}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.0.start.cmp(&other.0.start).then_with(|| self.identity().cmp(&other.identity()))
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// `Broker.eventing.knative.dev`, or `Namespace` in the core group.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(self.name()),
            group => write!(f, "{}.{group}", self.name()),
        }
    }
}

/// Shows all that can tell two kinds apart, and so more than equality compares.
impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let or_any = if self.takes_any_version() { " or any version" } else { "" };
        write!(f, "{} {}{or_any}", self.name(), self.api_version())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_equals_its_resource_in_any_version() {
        for (name, resource) in
            [("NetworkPolicy", "networkpolicies"), ("Gateway", "gateways"), ("Ingress", "ingresses")]
        {
            assert_eq!(Kind::new("a.io/v1", name), Kind::of_resource("a.io/v2", resource));
        }
        assert_ne!(Kind::new("v1", "Service"), Kind::new("serving.knative.dev/v1", "Service"));
    }

    #[test]
    fn kinds_sort_by_plural_and_then_by_group() {
        let long = "a".repeat(16);
        let names = [("v1", "a"), ("b.io/v1", "a"), ("v1", &long), ("a.io/v1", &(long.clone() + "a")), ("v1", "b")];
        assert!(names.map(|(api_version, plural)| Kind::of_resource(api_version, plural)).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn the_qualified_form_keeps_the_version() {
        for kind in [Kind::namespace(), Kind::broker()] {
            let read = Kind::from_qualified(&kind.qualified()).unwrap();
            assert_eq!((read.api_version(), read.name()), (kind.api_version(), kind.name()));
        }
        assert!(Kind::from_qualified("Broker.v1/../x").is_none());
    }
}
