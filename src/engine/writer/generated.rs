//! Tells when a Secret has got new generated values in the place of ones that somebody may be using.

use foldhash::HashMap;

use super::Writer;
use super::job::Sent;
use crate::engine::{Effect, World};
use crate::object::{Key, Kind};
use crate::protocol::{Reason, State, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Past {
    /// This writer has seen its claim begin, and has yet to create it.
    NeverMade,
    Existed,
}

/// What is known of whether a Secret that is missing has ever existed.
pub struct Firsts {
    /// An earlier writer may have made Secrets.
    had_secrets: bool,
    /// Of Secrets with generated values, for as long as they are claimed.
    pasts: HashMap<Key, Past>,
}

fn has_generated_values(world: World<'_>, key: &Key) -> bool {
    key.kind().is_secret() && world.winner(key).is_some_and(|winner| !winner.claim.body.filling.generated.is_empty())
}

impl Firsts {
    pub fn new(state: &State) -> Self {
        Self { had_secrets: state.kinds.targets.iter().any(Kind::is_secret), pasts: HashMap::default() }
    }

    /// For a target whose claims have changed. `is_added`: none of them was withdrawn or replaced.
    pub fn note_revision(&mut self, world: World<'_>, key: &Key, is_added: bool) {
        match world.plans.claims_on(key) {
            [] => {
                self.pasts.remove(key);
            }
            [_] if is_added && has_generated_values(world, key) && world.mirror.get(key).is_none() => {
                self.pasts.insert(key.clone(), Past::NeverMade);
            }
            _ => {}
        }
    }

    /// For a target that has no write in flight.
    pub fn note_review(&mut self, world: World<'_>, key: &Key) {
        if has_generated_values(world, key) && world.own(key).is_some() && !world.mirror.is_doubted(key) {
            self.pasts.insert(key.clone(), Past::Existed);
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.pasts.len()
    }
}

impl Writer {
    /// The verdict for the result of a write that gave these keys new values. None if they replace no others.
    pub(super) fn verdict_on_new_values(&mut self, key: &Key, sent: &Sent, keys: &[String]) -> Option<Verdict> {
        let past = self.firsts.pasts.get_mut(key).map(|past| std::mem::replace(past, Past::Existed));
        if keys.is_empty() {
            return None;
        }
        let has_earlier_planner = self.planners_at_start.contains(sent.claimant.as_ref()?.planner.as_str());
        let cause = match (sent.effect, past) {
            (Effect::Rotate, _) => "was asked to rotate",
            (Effect::Repair, _) => "had lost a generated key",
            (Effect::Create, Some(Past::Existed)) => "was deleted",
            (Effect::Create, None) if self.firsts.had_secrets && has_earlier_planner => {
                "was missing, and may have been deleted"
            }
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
