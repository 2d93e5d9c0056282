//! Announces results about targets, and remembers the last of each, so that each goes out once and none is forgotten.

use super::Writer;
use super::job::Sent;
use super::targets::LastResult;
use crate::engine::announcement::EffectResult;
use crate::engine::messages::Pending;
use crate::engine::{Decision, Effect, World};
use crate::object::{Cause, Claimant, Key, Object, name};
use crate::protocol::{Announcement, Reason, ResultType, Verdict};

/// The id of the result that says that the object is applied. It is the same until we write it again.
fn applied_id(object: &Object) -> String {
    format!("{}-{}", object.uid(), object.marks().map_or(0, |marks| marks.writes))
}

/// The id of the result that releasing the target would have. It is empty if the target is not ours.
pub fn release_id(world: World<'_>, key: &Key) -> String {
    let Some((object, marks)) = world.own(key) else { return String::new() };
    format!("{}-{}", object.uid(), marks.writes.wrapping_add(1))
}

/// A digest of the id of the result that says that the object is applied.
pub fn fingerprint(object: &Object) -> u64 {
    u64::from_str_radix(&name::digest([applied_id(object)])[..16], 16).unwrap_or_default()
}

impl Writer {
    /// Whether the last result about the target no longer describes it.
    pub(super) fn owes_result(&self, world: World<'_>, key: &Key) -> bool {
        let last = self.targets.last_result(key);
        match world.own(key) {
            Some((object, _)) => last.and_then(|last| last.fingerprint) != Some(fingerprint(object)),
            None => last.is_some(),
        }
    }

    /// Announces what this writer did not do itself: an earlier writer's work, or a target that went away.
    pub(super) fn announce_owed_result(
        &mut self,
        world: World<'_>,
        key: &Key,
        decision: Decision,
        cause: &Cause,
        out: &mut Pending,
    ) {
        if !self.owes_result(world, key) {
            return;
        }
        let Some((object, _)) = world.own(key) else {
            self.announce_gone(world, key, cause, out);
            return;
        };
        if decision == Decision::Settled
            && let Some(winner) = world.winner(key)
        {
            let result = EffectResult {
                ty: ResultType::Applied,
                target: key,
                claimant: &winner.claimant,
                verdict: world.explain(&winner.claimant),
                claim: Some(&winner.claim),
                effect: None,
            };
            out.results.push(Announcement { id: Some(applied_id(object)), ..result.announce(world, cause) });
            self.remember_applied(key, object, &winner.claimant);
        }
    }

    fn announce_gone(&mut self, world: World<'_>, key: &Key, cause: &Cause, out: &mut Pending) {
        let Some(last) = self.targets.remove_last_result(key) else { return };
        let result = EffectResult {
            ty: ResultType::Released,
            target: key,
            claimant: &last.claimant,
            verdict: Verdict::new(Reason::TargetGone, format!("{key} does not exist, or is no longer ours.")),
            claim: None,
            effect: None,
        };
        out.results.push(result.announce(world, cause));
    }

    pub(super) fn announce_applied(
        &mut self,
        world: World<'_>,
        object: &Object,
        sent: &Sent,
        cause: &Cause,
        out: &mut Pending,
    ) {
        let Some(claimant) = &sent.claimant else { return };
        let result = result_of_write(ResultType::Applied, &object.key, claimant, world.explain(claimant), sent);
        out.results.push(Announcement { id: Some(applied_id(object)), ..result.announce(world, cause) });
        self.remember_applied(&object.key, object, claimant);
    }

    pub(super) fn announce_released(
        &mut self,
        world: World<'_>,
        key: &Key,
        sent: &Sent,
        cause: &Cause,
        out: &mut Pending,
    ) {
        self.targets.remove_last_result(key);
        let Some(claimant) = &sent.claimant else { return };
        let verdict = match sent.effect {
            Effect::Disown => world.explain_leaving(key, Reason::Unmanaged),
            _ => world.explain(claimant),
        };
        let result = result_of_write(ResultType::Released, key, claimant, verdict, sent);
        out.results.push(Announcement { id: Some(sent.release_id.clone()), ..result.announce(world, cause) });
    }

    /// Announces that a request of the target's job has failed. `sent` is None if it was a GET.
    pub(super) fn announce_failed(
        &mut self,
        world: World<'_>,
        key: &Key,
        verdict: Verdict,
        sent: Option<&Sent>,
        out: &mut Pending,
    ) {
        let Some(claimant) = world.responsible(key) else { return };
        let Some(cause) = self.cause_of(key) else { return };
        let result = EffectResult {
            ty: ResultType::Failed,
            target: key,
            claimant,
            verdict,
            claim: world.winner(key).map(|winner| &winner.claim),
            effect: sent.map(|sent| sent.effect.into()),
        };
        out.results.push(result.announce(world, cause));
        // Without a fingerprint, whatever becomes of the target next is news.
        self.targets.set_last_result(key, LastResult { fingerprint: None, claimant: claimant.clone() });
    }

    pub(super) fn remember_applied(&mut self, key: &Key, object: &Object, claimant: &Claimant) {
        let result = LastResult { fingerprint: Some(fingerprint(object)), claimant: claimant.clone() };
        self.targets.set_last_result(key, result);
    }
}

fn result_of_write<'a>(
    ty: ResultType,
    target: &'a Key,
    claimant: &'a Claimant,
    verdict: Verdict,
    sent: &'a Sent,
) -> EffectResult<'a> {
    EffectResult { ty, target, claimant, verdict, claim: sent.claim.as_ref(), effect: Some(sent.effect.into()) }
}
