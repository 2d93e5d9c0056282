//! The identity of an object, or of a part of one.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use foldhash::quality::RandomState;
use serde_json::{Value, json};

use super::{Kind, Part, name};
use crate::syntax::Malformed;

/// Keys sort by namespace first, so that everything in one namespace is one range. Clones share their storage.
/// The keys of an object's parts come right after its own.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Arc<Names>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Names {
    /// Empty for a cluster-scoped object.
    namespace: CompactString,
    kind: Kind,
    name: CompactString,
    /// With the key of the whole object.
    part: Option<Box<(Part, Key)>>,
    /// The hash of the other fields, computed once because one event looks a key up in a dozen maps.
    hash: u64,
}

static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Key {
    pub fn new(kind: &Kind, namespace: &str, name: &str) -> Self {
        let hash = SEED.hash_one((namespace, kind, name));
        Self(Arc::new(Names { namespace: namespace.into(), kind: kind.clone(), name: name.into(), part: None, hash }))
    }

    pub fn with_part(&self, part: Part) -> Self {
        let host = self.host();
        Self(Arc::new(Names {
            namespace: host.0.namespace.clone(),
            kind: host.0.kind.clone(),
            name: host.0.name.clone(),
            hash: SEED.hash_one((host, &part)),
            part: Some(Box::new((part, host.clone()))),
        }))
    }

    pub fn part(&self) -> Option<&Part> {
        self.0.part.as_deref().map(|(part, _)| part)
    }

    /// The key of the whole object, which for all but a part is the key itself.
    pub fn host(&self) -> &Self {
        self.0.part.as_deref().map_or(self, |(_, host)| host)
    }

    pub fn is_patch(&self) -> bool {
        matches!(self.part(), Some(Part::Patch(_)))
    }

    /// The type, if the key is a condition's.
    pub fn condition(&self) -> Option<&str> {
        if let Some(Part::Condition(ty)) = self.part() { Some(ty) } else { None }
    }

    /// A record or a condition tells of other targets. It has no results, and is shown only if it needs attention.
    pub fn is_bookkeeping(&self) -> bool {
        matches!(self.part(), Some(Part::Record(_) | Part::Condition(_)))
    }

    /// A key from untrusted names, which must be ones that an API server could hold.
    pub fn checked(kind: &Kind, namespace: &str, name: &str) -> Result<Self, Malformed> {
        // An audit event gives a Namespace its own name as its namespace.
        let namespace = if kind.is_cluster_scoped() { "" } else { namespace };
        if name.is_empty() {
            return Err(Malformed(format!("the {} has no name", kind.name())));
        }
        if !name::is_path_segment(name) || (kind.is_namespace() && !name::is_dns_label(name)) {
            return Err(Malformed(format!("the {}'s name is not one that Kubernetes allows", kind.name())));
        }
        if !namespace.is_empty() && !name::is_dns_label(namespace) {
            return Err(Malformed(format!("the {}'s namespace is not one that Kubernetes allows", kind.name())));
        }
        Ok(Self::new(kind, namespace, name))
    }

    pub fn of_rule(name: &str) -> Self {
        Self::new(Kind::rule(), "", name)
    }

    /// The CustomResourceDefinition of Rule objects.
    pub fn of_rule_crd() -> Self {
        Self::new(&Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "", "rules.chandler.dev")
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new(Kind::namespace(), "", name)
    }

    /// A key that sorts before every other in the namespace.
    pub fn start_of(namespace: &str) -> Self {
        static FIRST: LazyLock<Kind> = LazyLock::new(|| Kind::of_resource("", ""));
        Self::new(&FIRST, namespace, "")
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// Equal keys may differ in their API version.
    pub fn is_same_with_version(&self, other: &Self) -> bool {
        self == other && self.kind().api_version() == other.kind().api_version()
    }

    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The namespace that the object is in or, for a Namespace, that it is.
    pub fn home(&self) -> &str {
        if self.kind().is_namespace() { self.name() } else { self.namespace() }
    }

    /// The form in which result events name an object.
    pub fn reference(&self) -> Value {
        json!({
            "apiVersion": self.kind().api_version(),
            "kind": self.kind().name(),
            "namespace": self.namespace(),
            "name": self.name(),
        })
    }

    /// `Broker.eventing.knative.dev/team-a/default`: unique, and the same in every API version.
    /// A part's has two more steps, as in `Namespace//shop/patch/team`.
    pub fn path(&self) -> String {
        match self.part() {
            None => format!("{}/{}/{}", self.kind(), self.namespace(), self.name()),
            Some(part) => format!("{}/{}", self.host().path(), part.words().join("/")),
        }
    }
}

/// `Broker team-a/default` or `Namespace shop (patch team)`, for people.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(part) = self.part() {
            return write!(f, "{} ({})", self.host(), part.words().join(" "));
        }
        match self.namespace() {
            "" => write!(f, "{} {}", self.kind().name(), self.name()),
            namespace => write!(f, "{} {namespace}/{}", self.kind().name(), self.name()),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_would_change_a_url_is_refused() {
        for name in ["", ".", "..", "a/b", "a%2Fb", "a\nb"] {
            assert!(Key::checked(Kind::broker(), "team", name).is_err(), "{name:?}");
        }
        assert!(Key::checked(Kind::broker(), "../kube-system", "default").is_err());
        assert!(Key::checked(&Kind::new("rbac.authorization.k8s.io/v1", "Role"), "team", "system:a b?").is_ok());
    }
}
