//! How a call to the API server can fail.

use std::time::Duration;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub class: Class,
    pub message: String,
    /// The fields that the API server's own validation refused, like `spec.ports[1].name`.
    pub invalid_fields: Vec<String>,
    /// An admission webhook has answered 429, and asks for this wait. It speaks for this object alone.
    pub retry_after: Option<Duration>,
    /// The namespace's ResourceQuota has refused the object.
    pub is_quota: bool,
}

impl Failure {
    pub fn new(class: Class, message: impl ToString) -> Self {
        Self { class, message: message.to_string(), invalid_fields: Vec::new(), retry_after: None, is_quota: false }
    }

    pub fn missing_permission(&self) -> Option<&Permission> {
        if let Class::Forbidden(permission) = &self.class { Some(permission) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Class {
    /// The API server does not serve the kind.
    KindMissing,
    Forbidden(Permission),
    /// A precondition failed.
    Conflict,
    /// The namespace is terminating or missing.
    NamespaceGone,
    /// The API server itself asks that all requests wait.
    Throttled(Duration),
    /// `recreatable`: the new object would be accepted if the old one were gone.
    Immutable {
        recreatable: bool,
    },
    Rejected,
    /// No connection could be made, so nothing happened.
    Unreachable,
    /// A timeout or a server error. A write may have happened.
    Unavailable,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    pub verb: String,
    /// `brokers.eventing.knative.dev`
    pub resource: String,
}
