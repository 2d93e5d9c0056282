//! The identity of an object.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use compact_str::CompactString;
use foldhash::quality::RandomState;
use serde_json::{Value, json};

use super::{Kind, name};
use crate::syntax::Malformed;

/// Keys sort by namespace first, so that everything in one namespace is one range. Clones share their storage.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Arc<Parts>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    /// Empty for a cluster-scoped object.
    namespace: CompactString,
    kind: Kind,
    name: CompactString,
    /// The hash of the other three, computed once because one event looks a key up in a dozen maps.
    hash: u64,
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Key {
    pub fn new(kind: &Kind, namespace: &str, name: &str) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let hash = SEED.hash_one((namespace, kind, name));
        Self(Arc::new(Parts { namespace: namespace.into(), kind: kind.clone(), name: name.into(), hash }))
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
    pub fn path(&self) -> String {
        format!("{}/{}/{}", self.kind(), self.namespace(), self.name())
    }
}

/// `Broker team-a/default`, for people.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
