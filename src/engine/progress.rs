//! How far each target has got, for those who ask.

use super::{Decision, Effect, Engine};
use crate::object::Key;
use crate::protocol::{Reason, Verdict};
use crate::settings::Access;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Applied,
    Pending,
    /// It would be written, with write access.
    Planned,
    Failed,
    LeftAlone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub stage: Stage,
    /// What is still to be done.
    pub effect: Option<Effect>,
    /// Why it is not done.
    pub reason: Option<Reason>,
}

impl Engine {
    /// What is claimed or ours, in key order. A Namespace counts as being in itself.
    pub fn targets(&self, namespace: Option<&str>) -> Vec<Key> {
        let mut keys: Vec<Key> = match namespace {
            Some(namespace) => self.plans.targets_in(namespace).cloned().collect(),
            None => self.plans.winners().map(|stake| stake.claim.target.clone()).collect(),
        };
        keys.extend(namespace.map(Key::of_namespace).filter(|key| self.is_target(key)));
        keys.extend(self.mirror.own_objects(namespace).map(|object| object.key.clone()));
        keys.sort();
        keys.dedup();
        keys
    }

    fn is_target(&self, key: &Key) -> bool {
        self.plans.winner(key).is_some() || self.world().own(key).is_some()
    }

    /// None if it is no target. Only the writer knows of failures; to a standby they look pending.
    pub fn progress(&self, key: &Key) -> Option<Progress> {
        if !self.is_target(key) {
            return None;
        }
        let (world, writer) = (self.world(), self.writer());
        let is_done = writer.is_some_and(|writer| writer.is_done_with(key)) && world.own(key).is_some();
        let decision = if is_done && world.winner(key).is_some() { Decision::Settled } else { world.decide(key) };
        let standing = writer.and_then(|writer| writer.standing(key)).map(|verdict| verdict.reason);
        let (stage, effect, reason) = match (decision, standing) {
            (Decision::Settled, _) => (Stage::Applied, None, None),
            (Decision::Leave(reason), _) => (Stage::LeftAlone, None, Some(reason)),
            (Decision::Do(effect), _) if self.access != Access::Write => (Stage::Planned, Some(effect), None),
            (Decision::Do(effect), None | Some(Reason::DeletionHeld)) => (Stage::Pending, Some(effect), standing),
            (Decision::Do(_), Some(Reason::Unmanaged)) => (Stage::LeftAlone, None, standing),
            (Decision::Do(effect), Some(_)) => (Stage::Failed, Some(effect), standing),
        };
        Some(Progress { stage, effect, reason })
    }

    /// The sentence for [`Progress::reason`].
    pub fn explain_target(&self, key: &Key, reason: Reason) -> Verdict {
        let standing = self.writer().and_then(|writer| writer.standing(key)).filter(|known| known.reason == reason);
        standing.cloned().unwrap_or_else(|| self.world().explain_leaving(key, reason))
    }
}
