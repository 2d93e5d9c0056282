//! What a topic does not say about its cluster. A relay sends what the config in use needs, and a new one may need more.

use std::collections::BTreeSet;

use crate::cli::report::fleet::Gaps;
use crate::engine::World;
use crate::intake::Intake;
use crate::mirror::Mirror;
use crate::object::{Change, Claimant, Key, Kind, KindSpec, Scope, Version};
use crate::tracking::Read;

#[derive(Default)]
pub struct Coverage {
    /// Objects that a listing only names, because they are too large to relay.
    too_large: BTreeSet<Key>,
    /// Kinds of which some object is missing, or lacks a field that plans read.
    partial: BTreeSet<Kind>,
    /// Kinds that the cluster does not serve.
    unserved: BTreeSet<Kind>,
    has_bad_records: bool,
}

impl Coverage {
    pub fn note(&mut self, intake: &Intake) {
        self.has_bad_records |= !intake.faults.is_empty();
        for observation in &intake.observations {
            let Change::Page(page) = &observation.change else { continue };
            if !page.hints.is_empty() {
                self.too_large.extend(page.hints.iter().cloned());
                self.partial.insert(page.kind.clone());
            }
            // That is how a relay tells of a missing CRD.
            if page.items.is_empty() && page.version == Version::lowest() {
                self.unserved.insert(page.kind.clone());
            } else {
                self.unserved.remove(&page.kind);
            }
        }
    }

    /// A relay leaves out a Secret's type, unless its own config chooses by that.
    pub fn note_untyped_secrets(&mut self, mirror: &Mirror) {
        for spec in mirror.kinds().iter().filter(|spec| spec.kind.detail().secret_type) {
            if mirror.objects(&spec.kind).any(|secret| secret.value()["type"].is_null()) {
                self.partial.insert(spec.kind.clone());
            }
        }
    }

    pub fn is_unserved(&self, kind: &Kind) -> bool {
        self.unserved.contains(kind)
    }

    /// Whether the target exists, and the topic does not say what it holds.
    pub fn is_too_large(&self, target: &Key) -> bool {
        self.too_large.contains(target.host())
    }

    /// Whether the claimant may only seem to have given up a claim, for want of something that the topic lacks.
    pub fn may_mislead(&self, world: World<'_>, claimant: &Claimant) -> bool {
        let is_partial = |read: &Read| match read {
            Read::Object(key) => self.too_large.contains(key),
            _ => read.kind().is_some_and(|kind| self.partial.contains(kind)),
        };
        self.too_large.contains(&claimant.subject) || world.plans.reads_of(claimant).iter().any(is_partial)
    }

    pub fn gaps(&self, world: World<'_>) -> Gaps {
        let mirror = world.mirror;
        let mut inputs = BTreeSet::from([Kind::namespace().clone()]);
        for planner in world.setup.registry.planners() {
            inputs.extend(planner.subjects().iter().cloned());
            let read = planner.uses().into_iter().filter(|spec| spec.scope == Scope::Everything);
            inputs.extend(read.map(|spec| spec.kind));
        }
        let claimed: BTreeSet<&Kind> = world.plans.winners().map(|winner| winner.claim.target.kind()).collect();
        let mut gaps = Gaps { has_bad_records: self.has_bad_records, ..Gaps::default() };
        for KindSpec { kind, scope, delegated, optional, .. } in mirror.kinds().iter() {
            let is_claimed = claimed.contains(kind);
            let is_relayed = !delegated && !optional;
            let gap = match (mirror.is_listed(kind), inputs.contains(kind)) {
                (false, true) if is_relayed => &mut gaps.unlisted_inputs,
                (false, false) if is_claimed || (is_relayed && mirror.kinds().may_own(kind)) => {
                    &mut gaps.unlisted_targets
                }
                (true, true) if self.partial.contains(kind) => &mut gaps.partial_inputs,
                (true, false) if is_claimed && *scope == Scope::Marked => &mut gaps.only_marked,
                _ => continue,
            };
            gap.insert(kind.to_string());
        }
        gaps
    }
}
