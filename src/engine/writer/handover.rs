//! What a writer that stops cleanly leaves for the next: digests of what it has announced, which need no repeating.

use std::collections::BTreeMap;

use super::Writer;
use super::results::{applied_id, fingerprint};
use crate::engine::World;
use crate::object::Key;
use crate::protocol::State;

/// The catalog's entry in a handover. The others are named after kinds.
const CATALOG: &str = "catalog";

impl Writer {
    pub fn handover(&self, catalog_digest: String) -> State {
        let results = self.targets.last_results();
        let mut handover = digests_by_kind(results.filter_map(|(key, last)| Some((key, last.fingerprint?))));
        handover.insert(CATALOG.to_owned(), catalog_digest);
        State { handover, ..self.state.wanted().clone() }
    }

    /// Takes a kind's targets as announced if they are exactly those that the last writer announced.
    /// Returns the digest of the catalog that it announced, which is empty if unknown.
    pub(super) fn accept_handover(&mut self, world: World<'_>) -> String {
        let mut handover = self.state.take_handover();
        let announced = || world.mirror.own_keys(None).filter(|key| !key.is_bookkeeping());
        let own = || announced().filter_map(|key| Some((key, applied_id(world, key, world.mirror.get(key)?))));
        let found = digests_by_kind(own().map(|(key, id)| (key, fingerprint(&id))));
        for (key, id) in own() {
            let kind = key.kind().to_string();
            if found.get(&kind) == handover.get(&kind)
                && let Some(claimant) = world.responsible(key)
            {
                self.remember_applied(key, &id, claimant);
            }
        }
        handover.remove(CATALOG).unwrap_or_default()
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
