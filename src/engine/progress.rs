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
    /// Why it is not done, or does not work.
    pub reason: Option<Reason>,
}

impl Engine {
    /// What is claimed or ours, in key order. A Namespace counts as being in itself.
    pub fn targets(&self, namespace: Option<&str>) -> Vec<Key> {
        let world = self.world();
        let mut keys: Vec<Key> = match namespace {
            Some(namespace) => self.plans.targets_in(namespace).cloned().collect(),
            None => self.plans.all_targets().cloned().collect(),
        };
        if let Some(itself) = namespace.map(Key::of_namespace) {
            keys.extend(world.parts_of(&itself).chain([&itself]).filter(|key| self.is_target(key)).cloned());
        }
        keys.extend(self.mirror.own_keys(namespace).cloned());
        let needs_attention = |key: &Key| self.writer()?.verdict(key).map(|verdict| verdict.reason.needs_attention());
        keys.retain(|key| !key.is_bookkeeping() || needs_attention(key) == Some(true));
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
        let world = self.world();
        if world.awaited_plans(key, world.recorded(key).iter()).is_some() {
            return Some(Progress { stage: Stage::Pending, effect: None, reason: None });
        }
        // A writer that has nothing to do or say about a claimed target of ours has found it settled.
        let is_known_settled = self.started_writer().is_some_and(|writer| !writer.has_job_or_verdict(key))
            && !self.unreviewed.contains(key)
            && world.own(key).is_some()
            && world.winner(key).is_some();
        let decision = if is_known_settled { Decision::Settled } else { world.decide(key) };
        let writer_reason = self.writer().and_then(|writer| writer.verdict(key)).map(|verdict| verdict.reason);
        let progress = |stage, effect, reason| Progress { stage, effect, reason };
        let is_not_ready = world.reason_for(key, decision) == Some(Reason::NotReady);
        Some(match (decision, writer_reason) {
            (Decision::Settled, _) if is_not_ready => progress(Stage::Applied, None, Some(Reason::NotReady)),
            _ if is_not_ready => progress(Stage::LeftAlone, None, Some(Reason::NotReady)),
            (Decision::Settled, Some(_)) if key.condition().is_some() => progress(Stage::Failed, None, writer_reason),
            (Decision::Settled, _) => progress(Stage::Applied, None, None),
            (Decision::Leave(reason), _) => progress(Stage::LeftAlone, None, Some(reason)),
            (Decision::Do(effect), _) if self.access != Access::Write => progress(Stage::Planned, Some(effect), None),
            (Decision::Do(effect), reason @ (None | Some(Reason::DeletionHeld | Reason::NotReady))) => {
                progress(Stage::Pending, Some(effect), reason)
            }
            (Decision::Do(_), reason @ Some(Reason::Unmanaged)) => progress(Stage::LeftAlone, None, reason),
            (Decision::Do(effect), reason) => progress(Stage::Failed, Some(effect), reason),
        })
    }

    /// The sentence for [`Progress::reason`].
    pub fn explain_target(&self, key: &Key, reason: Reason) -> Verdict {
        match self.writer().and_then(|writer| writer.verdict(key)) {
            Some(verdict) if verdict.reason == reason => verdict.clone(),
            _ => self.world().explain_leaving(key, reason),
        }
    }
}
