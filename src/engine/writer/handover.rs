//! What a writer that stops cleanly leaves for the next: digests of what it has announced, which need no repeating.

use std::collections::{BTreeMap, BTreeSet};

use super::Writer;
use super::results::{applied_id, fingerprint};
use crate::engine::World;
use crate::object::Key;
use crate::protocol::{Reason, State};

/// The entries of a handover that are not named after a kind.
const CATALOG: &str = "catalog";
const PROBLEMS: &str = "problems";
const ANNOUNCE: &str = "announce";
/// With more open problems than this there is no handover, so that the state ConfigMap stays small.
const MAX_PROBLEMS: usize = 1000;

/// What has been announced, beside the targets.
pub struct Handover {
    /// The catalog's digest. It is empty if that is not known.
    pub catalog: String,
    /// The fingerprints of the open problems.
    pub problems: BTreeSet<u64>,
    /// As in the setup.
    pub announce: String,
}

impl Writer {
    /// The state to save. Without `announced`, the next writer announces everything.
    pub fn handover(&self, announced: Option<Handover>) -> State {
        let mut state = self.state.wanted().clone();
        // The next writer can find out that a failure is over only by its problem.
        let is_failure_without_problem = |key: &Key| !self.targets.reason(key).is_some_and(Reason::needs_attention);
        let mut failed = self.targets.last_results().filter(|(_, last)| last.fingerprint.is_none());
        let Some(Handover { catalog, problems, announce }) = announced else { return state };
        if problems.len() > MAX_PROBLEMS || failed.any(|(key, _)| is_failure_without_problem(key)) {
            return state;
        }
        let results = self.targets.last_results();
        state.handover = digests_by_kind(results.filter_map(|(key, last)| Some((key, last.fingerprint?))));
        let problems: Vec<String> = problems.iter().map(|fingerprint| format!("{fingerprint:x}")).collect();
        let others = [(CATALOG, catalog), (PROBLEMS, problems.join(",")), (ANNOUNCE, announce)];
        let others = others.into_iter().filter(|(_, text)| !text.is_empty());
        state.handover.extend(others.map(|(name, text)| (name.to_owned(), text)));
        state
    }

    /// Takes the targets as announced if they are exactly those that the last writer announced.
    pub(super) fn accept_handover(&mut self, world: World<'_>) -> Option<Handover> {
        let mut entries = self.state.take_handover();
        let catalog = entries.remove(CATALOG)?;
        let problems = entries.remove(PROBLEMS).unwrap_or_default();
        let announce = entries.remove(ANNOUNCE).unwrap_or_default();
        let announced = || world.mirror.own_keys(None).filter(|key| !key.is_bookkeeping());
        let own = || announced().filter_map(|key| Some((key, applied_id(world, key, world.mirror.get(key)?))));
        if entries != digests_by_kind(own().map(|(key, id)| (key, fingerprint(&id)))) {
            return None;
        }
        for (key, id) in own() {
            if let Some(claimant) = world.responsible(key) {
                self.remember_applied(key, &id, claimant);
            }
        }
        let problems = problems.split(',').filter_map(|text| u64::from_str_radix(text, 16).ok()).collect();
        Some(Handover { catalog, problems, announce })
    }
}

/// The digests are sums, so the order of the fingerprints does not matter.
fn digests_by_kind<'a>(fingerprints: impl Iterator<Item = (&'a Key, u64)>) -> BTreeMap<String, String> {
    let mut sums = BTreeMap::new();
    for (key, fingerprint) in fingerprints {
        let sum: &mut u64 = sums.entry(key.kind()).or_default();
        *sum = sum.wrapping_add(fingerprint);
    }
    sums.into_iter().map(|(kind, sum)| (kind.to_string(), format!("{sum:016x}"))).collect()
}
