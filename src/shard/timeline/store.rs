//! Keeps entries within bounds, and knows from when none is missing.
//!
//! A namespace that passes its share loses its own oldest entry. Past the limits on all, the oldest of all goes.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use compact_str::CompactString;

use super::entry::{Entry, Micros};

pub const MAX_ENTRIES: usize = 10_000;
pub const MAX_BYTES: usize = 4 << 20;
pub const MAX_ENTRIES_PER_NAMESPACE: usize = 500;
pub const MAX_BYTES_PER_NAMESPACE: usize = 256 << 10;

#[derive(Default)]
struct Share {
    /// Of its entries, the oldest first.
    times: VecDeque<Micros>,
    bytes: usize,
}

#[derive(Default)]
pub struct Store {
    /// All of it has no more room than one namespace, as for one cluster among a thousand.
    pub is_small: bool,
    entries: BTreeMap<Micros, Arc<Entry>>,
    bytes: usize,
    shares: HashMap<CompactString, Share>,
    /// Up to this time, any namespace may have lost an entry.
    dropped_until: Micros,
    /// The namespaces that have lost later ones, because a share was full.
    dropped_in_until: HashMap<CompactString, Micros>,
}

impl Store {
    /// The newest first.
    pub fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.values().rev()
    }

    /// The time of the latest entry that has been dropped, of one namespace or of any.
    pub fn dropped_until(&self, namespace: Option<&str>) -> Micros {
        let in_shares = match namespace {
            Some(namespace) => self.dropped_in_until.get(namespace),
            None => self.dropped_in_until.values().max(),
        };
        self.dropped_until.max(in_shares.copied().unwrap_or_default())
    }

    /// Returns the entries that have had to make room. `entry` is later than any before it.
    pub fn add(&mut self, entry: Entry) -> Vec<Arc<Entry>> {
        let home = CompactString::from(entry.home());
        let share = self.shares.entry(home.clone()).or_default();
        share.times.push_back(entry.time);
        share.bytes += entry.size();
        self.bytes += entry.size();
        self.entries.insert(entry.time, Arc::new(entry));

        let mut dropped = Vec::new();
        let is_full =
            |share: &Share| share.times.len() > MAX_ENTRIES_PER_NAMESPACE || share.bytes > MAX_BYTES_PER_NAMESPACE;
        while self.shares.get(&home).is_some_and(is_full)
            && let Some(oldest) = self.remove_oldest_of(&home)
        {
            for key in [&oldest.about().key, &oldest.subject.key] {
                let until = self.dropped_in_until.entry(key.home().into()).or_default();
                *until = oldest.time.max(*until);
            }
            dropped.push(oldest);
        }
        let max_entries = if self.is_small { MAX_ENTRIES_PER_NAMESPACE } else { MAX_ENTRIES };
        let max_bytes = if self.is_small { MAX_BYTES_PER_NAMESPACE } else { MAX_BYTES };
        while (self.entries.len() > max_entries || self.bytes > max_bytes)
            && let Some(home) = self.entries.values().next().map(|oldest| CompactString::from(oldest.home()))
            && let Some(oldest) = self.remove_oldest_of(&home)
        {
            self.dropped_until = self.dropped_until.max(oldest.time);
            dropped.push(oldest);
        }
        if self.dropped_in_until.len() > MAX_ENTRIES {
            self.dropped_until = self.dropped_until(None);
            self.dropped_in_until.clear();
        }
        dropped
    }

    fn remove_oldest_of(&mut self, home: &str) -> Option<Arc<Entry>> {
        let share = self.shares.get_mut(home)?;
        let entry = self.entries.remove(&share.times.pop_front()?)?;
        share.bytes -= entry.size();
        self.bytes -= entry.size();
        if share.times.is_empty() {
            self.shares.remove(home);
        }
        Some(entry)
    }
}
