//! Text formats: JSON, YAML and JSONPath. Of Kubernetes objects, only `managedFields` and a List are known here.

pub mod json;
mod lean;
pub mod path;
mod plain_scalars;
mod shared;
mod tree;
pub mod yaml;

pub use lean::{Lean, LeanObject};
pub use shared::{SharedSize, SharedText};

/// Input that cannot be understood. The message names the cause and never quotes a value, which might be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl Malformed {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Says in which part of the input the fault lies.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}
