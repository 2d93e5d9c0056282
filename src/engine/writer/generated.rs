//! Tells when a Secret has got new generated values in the place of ones that somebody may be using.

use std::collections::{BTreeSet, HashSet};

use super::Writer;
use super::job::Sent;
use crate::engine::{Effect, World};
use crate::object::{Key, Kind};
use crate::protocol::{Reason, State, Verdict};

/// What is known of whether a Secret that is missing has ever existed.
pub struct Firsts {
    /// The planners that may have made Secrets before this writer.
    earlier_planners: BTreeSet<String>,
    /// The Secrets whose claim this writer has seen begin, and that it has yet to create.
    newly_claimed: HashSet<Key>,
}

impl Firsts {
    pub fn new(state: &State) -> Self {
        let has_secrets = state.kinds.targets.iter().any(Kind::is_secret);
        Self {
            earlier_planners: if has_secrets { state.planners.clone() } else { BTreeSet::new() },
            newly_claimed: HashSet::new(),
        }
    }

    /// For a target whose claims have changed. `is_added`: none of them was withdrawn or replaced.
    pub fn note_revision(&mut self, world: World<'_>, key: &Key, is_added: bool) {
        match world.plans.claims_on(key) {
            [] => {
                self.newly_claimed.remove(key);
            }
            [only] if is_added && !only.claim.body.filling.generated.is_empty() && world.mirror.get(key).is_none() => {
                self.newly_claimed.insert(key.clone());
            }
            _ => {}
        }
    }
}

impl Writer {
    /// The verdict for the result of a write that gave these keys new values. None if they replace no others.
    pub(super) fn verdict_on_new_values(&mut self, key: &Key, sent: &Sent, keys: &[String]) -> Option<Verdict> {
        let is_newly_claimed = self.firsts.newly_claimed.remove(key);
        if keys.is_empty() {
            return None;
        }
        let was_applied = self.targets.last_result(key).is_some_and(|last| last.fingerprint.is_some());
        let has_earlier_planner = self.firsts.earlier_planners.contains(sent.claimant.as_ref()?.planner.as_str());
        let cause = match sent.effect {
            Effect::Rotate => "was asked to rotate",
            Effect::Repair => "had lost a generated key",
            Effect::Create if was_applied => "was deleted",
            Effect::Create if has_earlier_planner && !is_newly_claimed => "was missing, and may have been deleted",
            _ => return None,
        };
        let message = format!(
            "{key} {cause}. It has a new value for {}, so whatever still expects the old one, such as a database, \
             will refuse it.",
            keys.join(", ")
        );
        Some(Verdict::new(Reason::Regenerated, message))
    }
}
