//! The vocabulary: kinds, keys, versions, objects, selectors, marks and changes.
//! Every other module imports this one, and it imports none of them.

mod archive;
mod change;
pub mod component;
pub mod fields;
pub mod json;
mod key;
mod kind;
mod kinds;
mod labels;
mod lean;
pub mod marks;
pub mod name;
pub mod path;
mod readiness;
pub mod secret;
mod selector;
mod stored;
mod tree;
mod version;
pub mod yaml;

pub use archive::{Archive, Download, DownloadFailure, Downloaded};
pub use change::{Actor, Cause, Change, ListingPage, Observation};
pub use component::Component;
pub use key::Key;
pub use kind::Kind;
pub use kinds::{KindSpec, Kinds, Scope};
pub use labels::Labels;
pub use lean::Lean;
pub use marks::{Claimant, Marks, OnRelease};
pub use selector::Selector;
pub use stored::{Object, Uid};
pub use version::Version;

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
