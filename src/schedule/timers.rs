//! At most one deadline per item, earliest first.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub struct Timers<T> {
    by_item: BTreeMap<T, Instant>,
    by_time: BTreeSet<(Instant, T)>,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self { by_item: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<T: Ord + Clone> Timers<T> {
    pub fn set(&mut self, item: &T, at: Instant) {
        self.cancel(item);
        self.by_item.insert(item.clone(), at);
        self.by_time.insert((at, item.clone()));
    }

    pub fn cancel(&mut self, item: &T) {
        if let Some(at) = self.by_item.remove(item) {
            self.by_time.remove(&(at, item.clone()));
        }
    }

    pub fn get(&self, item: &T) -> Option<Instant> {
        self.by_item.get(item).copied()
    }

    pub fn next(&self) -> Option<Instant> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<T> {
        if self.next()? > now {
            return None;
        }
        let (_, item) = self.by_time.pop_first()?;
        self.by_item.remove(&item);
        Some(item)
    }
}
