//! What has been announced about each target, so that each result goes out once, and none is forgotten.

use std::collections::{BTreeMap, HashMap};

use super::Sent;
use crate::engine::announcement::EffectResult;
use crate::engine::step::Pending;
use crate::engine::{Decision, Effect, World};
use crate::object::{Cause, Claimant, Key, Object, name};
use crate::protocol::{Announcement, Reason, ResultType, Verdict};

/// The catalog's entry in a handover. The others are named after kinds.
pub const CATALOG: &str = "catalog";

struct Entry {
    /// Of the result's id. None after a failure.
    fingerprint: Option<u64>,
    claimant: Claimant,
}

#[derive(Default)]
pub struct Ledger {
    entries: HashMap<Key, Entry>,
}

/// The same for as long as the target has not been written again.
fn id_of(object: &Object) -> String {
    format!("{}-{}", object.uid(), object.marks().map_or(0, |marks| marks.writes))
}

fn fingerprint(object: &Object) -> u64 {
    u64::from_str_radix(&name::digest([id_of(object)])[..16], 16).unwrap_or_default()
}

/// Per kind, and in no order.
fn digests<'a>(fingerprints: impl Iterator<Item = (&'a Key, u64)>) -> BTreeMap<String, String> {
    let mut sums = BTreeMap::new();
    for (key, fingerprint) in fingerprints {
        let sum: &mut u64 = sums.entry(key.kind()).or_default();
        *sum = sum.wrapping_add(fingerprint);
    }
    sums.into_iter().map(|(kind, sum)| (kind.to_string(), format!("{sum:016x}"))).collect()
}

impl Ledger {
    /// Takes a kind's targets as announced if they are exactly those that the last writer announced.
    pub fn inherit(&mut self, world: World<'_>, handover: &BTreeMap<String, String>) {
        let found = digests(world.mirror.own_objects(None).map(|object| (&object.key, fingerprint(object))));
        for object in world.mirror.own_objects(None) {
            let kind = object.key.kind().to_string();
            if let Some(claimant) = world.responsible(&object.key).filter(|_| found.get(&kind) == handover.get(&kind)) {
                self.enter(&object.key, Some(fingerprint(object)), claimant);
            }
        }
    }

    pub fn digests(&self, catalog: String) -> BTreeMap<String, String> {
        let mut digests = digests(self.entries.iter().filter_map(|(key, entry)| Some((key, entry.fingerprint?))));
        digests.insert(CATALOG.to_owned(), catalog);
        digests
    }

    fn enter(&mut self, key: &Key, fingerprint: Option<u64>, claimant: &Claimant) {
        self.entries.insert(key.clone(), Entry { fingerprint, claimant: claimant.clone() });
    }

    /// Whether the last result about the target no longer describes it.
    pub fn is_behind(&self, world: World<'_>, key: &Key) -> bool {
        match (self.entries.get(key), world.own(key)) {
            (entry, Some((object, _))) => entry.and_then(|entry| entry.fingerprint) != Some(fingerprint(object)),
            (entry, None) => entry.is_some(),
        }
    }

    /// Announces what happened without this writer's doing: an earlier writer's work, or a target that went away.
    pub fn catch_up(&mut self, world: World<'_>, key: &Key, decision: Decision, cause: &Cause, out: &mut Pending) {
        if !self.is_behind(world, key) {
            return;
        }
        match (world.own(key), world.winner(key)) {
            (Some((object, _)), Some(stake)) if decision == Decision::Settled => {
                let claimant = &stake.claimant;
                let (ty, verdict, claim) = (ResultType::Applied, world.explain(claimant), Some(&stake.claim));
                let result = EffectResult { ty, target: key, claimant, verdict, claim, effect: None };
                out.results.push(Announcement { id: Some(id_of(object)), ..result.announce(world, cause) });
                self.enter(key, Some(fingerprint(object)), claimant);
            }
            (Some(_), _) => {}
            (None, _) => {
                let Some(Entry { claimant, .. }) = self.entries.remove(key) else { return };
                let verdict = Verdict::new(Reason::TargetGone, format!("{key} does not exist, or is no longer ours."));
                let ty = ResultType::Released;
                let result = EffectResult { ty, target: key, claimant: &claimant, verdict, claim: None, effect: None };
                out.results.push(result.announce(world, cause));
            }
        }
    }

    pub fn applied(&mut self, world: World<'_>, object: &Object, sent: &Sent, cause: &Cause, out: &mut Pending) {
        let Some(claimant) = &sent.claimant else { return };
        let result = result_of(ResultType::Applied, &object.key, claimant, world.explain(claimant), sent);
        out.results.push(Announcement { id: Some(id_of(object)), ..result.announce(world, cause) });
        self.enter(&object.key, Some(fingerprint(object)), claimant);
    }

    pub fn released(&mut self, world: World<'_>, key: &Key, sent: &Sent, cause: &Cause, out: &mut Pending) {
        self.forget(key);
        let Some(claimant) = &sent.claimant else { return };
        let verdict = match sent.effect {
            Effect::Disown => world.explain_leaving(key, Reason::Unmanaged),
            _ => world.explain(claimant),
        };
        let result = result_of(ResultType::Released, key, claimant, verdict, sent);
        out.results.push(Announcement { id: Some(sent.id.clone()), ..result.announce(world, cause) });
    }

    /// Whatever becomes of the target next is news.
    pub fn failed(&mut self, key: &Key, claimant: &Claimant) {
        self.enter(key, None, claimant);
    }

    pub fn forget(&mut self, key: &Key) {
        self.entries.remove(key);
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }
}

fn result_of<'a>(
    ty: ResultType,
    target: &'a Key,
    claimant: &'a Claimant,
    verdict: Verdict,
    sent: &'a Sent,
) -> EffectResult<'a> {
    EffectResult { ty, target, claimant, verdict, claim: sent.claim.as_ref(), effect: Some(sent.effect.into()) }
}
