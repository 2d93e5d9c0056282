//! How much the mirror knows of each kind. It tells of no object, so every viewer may see it.

use async_graphql::Enum;

use crate::mirror::Trouble;
use crate::object::{KindSpec, Scope};
use crate::query::access::{Facts, ViewerAccess};
use crate::query::{Code, Fault};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Enum)]
pub enum KindState {
    Complete,
    /// Only the objects that chandler wrote are mirrored.
    OwnOnly,
    /// It has not been listed, so there may be more.
    Incomplete,
    NotInstalled,
    /// The worker may not list it.
    Forbidden,
    /// Its latest listing failed.
    Failed,
}

pub struct KindReport {
    pub schema: String,
    pub state: KindState,
    pub message: Option<String>,
    pub needs_attention: bool,
}

/// A kind as the mirror has it.
pub(super) struct MirroredKind {
    pub spec: KindSpec,
    /// Why an object that the mirror does not hold may exist all the same.
    pub gap: Option<Fault>,
    pub is_cluster_scoped: bool,
}

impl MirroredKind {
    pub fn find(access: &ViewerAccess, asked: &KindSpec) -> Result<Self, Fault> {
        let schema = asked.schema();
        access.read(|facts| {
            let Some(spec) = facts.kinds().by_resource(asked.kind.group(), &asked.resource) else {
                return Err(Code::NotMirrored.because(format!("{schema} is not mirrored; add it to query.kinds")));
            };
            if !spec.kind.takes(asked.kind.api_version()) {
                let message = format!("{schema} is mirrored as {}; ask for that", spec.schema());
                return Err(Code::NotMirrored.because(message));
            }
            if state_of(facts, spec) == KindState::NotInstalled {
                let message = format!("{schema} is not installed: the cluster does not serve it");
                return Err(Code::NotInstalled.because(message));
            }
            Ok(Self {
                spec: spec.clone(),
                gap: gap_in(facts, spec),
                is_cluster_scoped: facts.is_cluster_scoped(&spec.kind),
            })
        })
    }
}

pub fn all(access: &ViewerAccess) -> Vec<KindReport> {
    access.read(|facts| {
        let report = |spec: &KindSpec| {
            let failure = facts.listing_failure(&spec.kind);
            KindReport {
                schema: spec.schema(),
                state: state_of(facts, spec),
                needs_attention: failure.as_ref().is_some_and(|failure| failure.needs_attention),
                message: failure.map(|failure| failure.message),
            }
        };
        facts.kinds().iter().map(report).collect()
    })
}

/// Fails if one of the kinds has yet to be listed, and is expected to be.
pub(super) fn demand_listed<'a>(access: &ViewerAccess, specs: impl Iterator<Item = &'a KindSpec>) -> Result<(), Fault> {
    let mut expected = specs.filter(|spec| spec.scope == Scope::Everything && !spec.delegated && !spec.optional);
    match access.read(|facts| expected.find_map(|spec| gap_in(facts, spec))) {
        Some(gap) => Err(gap),
        None => Ok(()),
    }
}

pub(super) fn state_of(facts: Facts<'_>, spec: &KindSpec) -> KindState {
    match facts.trouble(&spec.kind) {
        Some(Trouble::Dormant) => KindState::NotInstalled,
        Some(Trouble::Forbidden) => KindState::Forbidden,
        Some(Trouble::Failed) => KindState::Failed,
        None if !facts.knows_all_of(&spec.kind) => KindState::Incomplete,
        None if spec.scope == Scope::Marked => KindState::OwnOnly,
        None => KindState::Complete,
    }
}

/// Why an object that the mirror does not hold may exist all the same.
fn gap_in(facts: Facts<'_>, spec: &KindSpec) -> Option<Fault> {
    let schema = spec.schema();
    if spec.scope == Scope::Marked {
        let message = format!("only chandler's own {schema} are mirrored; add it to query.kinds for the others");
        return Some(Code::NotMirrored.because(message));
    }
    if facts.knows_all_of(&spec.kind) {
        return None;
    }
    let cause = match facts.listing_failure(&spec.kind) {
        Some(failure) => failure.message,
        None => "It has not been listed yet.".to_owned(),
    };
    let message =
        format!("the mirror of {schema} is incomplete; a list with partial: true gives what is known. {cause}");
    Some(Code::Incomplete.because(message))
}
