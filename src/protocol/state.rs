//! The content of the state ConfigMap.

use std::collections::{BTreeMap, BTreeSet};

use crate::object::Kind;

/// What one writer leaves for the next, in a ConfigMap.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The kinds of which targets may exist.
    pub kinds: BTreeSet<Kind>,
    /// The planners whose deletions are held.
    pub braked: BTreeSet<String>,
    /// After a clean stop, digests of all that was announced: per kind of target, and for the catalog.
    pub handover: BTreeMap<String, String>,
}
