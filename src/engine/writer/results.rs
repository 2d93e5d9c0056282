//! Announces results about targets, and remembers the last of each, so that each goes out once and none is forgotten.

use super::Writer;
use super::job::Sent;
use super::targets::LastResult;
use crate::engine::announcement::EffectResult;
use crate::engine::messages::Pending;
use crate::engine::plans::RankedClaim;
use crate::engine::{Decision, Effect, World};
use crate::object::{Cause, Claimant, Key, Object, name};
use crate::protocol::{Announcement, Reason, ResultType, Verdict};

fn result_id(key: &Key, object: &Object, writes: u64) -> String {
    match key.part() {
        None => format!("{}-{writes}", object.uid()),
        Some(part) => format!("{}-{}-{writes}", object.uid(), part.words().join("-")),
    }
}

/// The id of the result that says that the target is applied in this object. It is the same until we write it again.
pub fn applied_id(world: World<'_>, key: &Key, object: &Object) -> String {
    result_id(key, object, object.marks_for(key, &world.setup.settings.instance).map_or(0, |marks| marks.writes))
}

/// The id of the result that releasing the target would have. It is empty if the target is not ours.
pub fn release_id(world: World<'_>, key: &Key) -> String {
    let Some((object, marks)) = world.own(key) else { return String::new() };
    result_id(key, object, marks.writes.wrapping_add(1))
}

/// A digest of a result's id.
pub fn fingerprint(id: &str) -> u64 {
    u64::from_str_radix(&name::digest([id])[..16], 16).unwrap_or_default()
}

impl Writer {
    /// Whether the last result about the target no longer describes it.
    pub(super) fn owes_result(&self, world: World<'_>, key: &Key) -> bool {
        let last = self.targets.last_result(key);
        match world.own(key) {
            _ if key.is_bookkeeping() => false,
            Some((object, _)) => {
                last.and_then(|last| last.fingerprint) != Some(fingerprint(&applied_id(world, key, object)))
            }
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
            self.announce_gone(key, cause, out);
            return;
        };
        if decision == Decision::Settled
            && let Some(winner) = world.winner(key)
        {
            self.announce_settled(world, object, winner, cause, out);
        } else if let Decision::Leave(reason) = decision
            && !matches!(reason, Reason::Terminating | Reason::NamespaceGone)
            && self.has_announced_unsettled
            && self.targets.last_result(key).is_none()
            && let Some(claimant) = world.responsible(key)
        {
            // It has been found too late for the full announcement, as when its kind could not be listed.
            self.announce_unsettled(key, claimant, world.explain_leaving(key, reason), cause, out);
        }
    }

    /// From now on, no full announcement can be counted on to tell of a target that is left alone.
    pub fn note_unsettled_announced(&mut self) {
        self.has_announced_unsettled = true;
    }

    /// The result has neither the claim nor the id of its write, which would both say that the target is up to date.
    fn announce_unsettled(
        &mut self,
        key: &Key,
        claimant: &Claimant,
        verdict: Verdict,
        cause: &Cause,
        out: &mut Pending,
    ) {
        self.remember_applied(key, "", claimant);
        out.results.push(EffectResult::new(ResultType::Applied, key, claimant, verdict).announce(cause));
    }

    fn announce_settled(
        &mut self,
        world: World<'_>,
        object: &Object,
        winner: &RankedClaim,
        cause: &Cause,
        out: &mut Pending,
    ) {
        let RankedClaim { claimant, claim, .. } = winner;
        let result = EffectResult::new(ResultType::Applied, &claim.target, claimant, world.explain(claimant));
        self.announce_applied(world, object, EffectResult { claim: Some(claim), ..result }, cause, out);
    }

    /// For a full announcement: says how the target stands, if it is ours or its last result was a failure.
    /// Until the last pass, one that is not as claimed is passed over, since it may only be waiting for a listing.
    pub fn repeat_result(&mut self, world: World<'_>, key: &Key, is_last_pass: bool, out: &mut Pending) {
        let last = self.targets.last_result(key);
        let has_failed = last.is_some_and(|last| last.fingerprint.is_none());
        let last_claimant = last.map(|last| last.claimant.clone());
        let claimant = world.responsible(key).or(last_claimant.as_ref());
        let (Some(claimant), false) = (claimant, key.is_bookkeeping()) else { return };
        let cause = Cause::default();
        let winner = world.winner(key);
        let verdict = self.targets.verdict(key).cloned().unwrap_or_else(|| world.explain(claimant));
        match (world.own(key), winner) {
            _ if has_failed => {
                let result = EffectResult::new(ResultType::Failed, key, claimant, verdict);
                out.results.push(EffectResult { claim: winner.map(|winner| &winner.claim), ..result }.announce(&cause));
            }
            (Some((object, _)), Some(winner)) if world.decide(key) == Decision::Settled => {
                self.announce_settled(world, object, winner, &cause, out);
            }
            // One that only an event says has gone keeps its last result, so the marker must not drop it.
            (own, _) if is_last_pass && (own.is_some() || world.mirror.is_doubted(key) && last_claimant.is_some()) => {
                self.announce_unsettled(key, claimant, verdict, &cause, out);
            }
            _ => {}
        }
    }

    fn announce_gone(&mut self, key: &Key, cause: &Cause, out: &mut Pending) {
        let Some(last) = self.targets.remove_last_result(key) else { return };
        let verdict = Verdict::new(Reason::TargetGone, format!("{key} does not exist, or is no longer ours."));
        out.results.push(EffectResult::new(ResultType::Released, key, &last.claimant, verdict).announce(cause));
    }

    pub(super) fn announce_applied(
        &mut self,
        world: World<'_>,
        object: &Object,
        result: EffectResult<'_>,
        cause: &Cause,
        out: &mut Pending,
    ) {
        if result.target.is_bookkeeping() {
            return;
        }
        let id = applied_id(world, result.target, object);
        self.remember_applied(result.target, &id, result.claimant);
        // A target that is not kept to its claim may never have had this one.
        let marks = object.marks_for(result.target, &world.setup.settings.instance);
        let claim = result.claim.filter(|claim| {
            claim.policy.mode.keeps_content() || marks.is_some_and(|marks| marks.hash == claim.body.stored_hash())
        });
        let result = EffectResult { claim, ..result };
        out.results.push(Announcement { id: Some(id), ..result.announce(cause) });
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
        let (Some(claimant), false) = (&sent.claimant, key.is_bookkeeping()) else { return };
        let verdict = match sent.effect {
            Effect::Disown => world.explain_leaving(key, Reason::Unmanaged),
            _ => world.explain(claimant),
        };
        let result = result_of_write(ResultType::Released, key, claimant, verdict, sent);
        out.results.push(Announcement { id: Some(sent.release_id.clone()), ..result.announce(cause) });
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
        let (Some(claimant), false) = (world.responsible(key), key.is_bookkeeping()) else { return };
        let Some(cause) = self.cause_of(key) else { return };
        let result = EffectResult {
            ty: ResultType::Failed,
            target: key,
            claimant,
            verdict,
            claim: world.winner(key).map(|winner| &winner.claim),
            effect: sent.map(|sent| sent.effect.into()),
            drift: sent.map_or(&[], |sent| &sent.drift),
        };
        out.results.push(result.announce(cause));
        // Without a fingerprint, whatever becomes of the target next is news.
        self.targets.set_last_result(key, LastResult { fingerprint: None, claimant: claimant.clone() });
    }

    pub(super) fn remember_applied(&mut self, key: &Key, id: &str, claimant: &Claimant) {
        let result = LastResult { fingerprint: Some(fingerprint(id)), claimant: claimant.clone() };
        self.targets.set_last_result(key, result);
    }
}

pub fn result_of_write<'a>(
    ty: ResultType,
    target: &'a Key,
    claimant: &'a Claimant,
    verdict: Verdict,
    sent: &'a Sent,
) -> EffectResult<'a> {
    let effect = Some(sent.effect.into());
    EffectResult { ty, target, claimant, verdict, claim: sent.claim.as_ref(), effect, drift: &sent.drift }
}
