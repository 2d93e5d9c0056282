//! What the mirror remembers of deletions, so that a late event cannot bring an object back.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::Stamp;
use crate::object::{Key, Kind, Uid, Version};

const MAX_AGE: Duration = Duration::from_secs(3600);
pub const MAX_RECORDS: usize = 20_000;

/// A key that held nothing as of a version.
pub struct Tomb {
    pub version: Option<Version>,
    pub stamp: Stamp,
}

enum Record {
    Absent(Key),
    Gone(Uid),
}

#[derive(Default)]
pub struct Deletions {
    pub unbounded: bool,
    tombs: HashMap<Key, Tomb>,
    gone: HashMap<Uid, Stamp>,
    /// Oldest first. An entry whose stamp no longer matches its map's was superseded.
    by_age: VecDeque<(Option<Instant>, Stamp, Record)>,
    now: Option<Instant>,
}

impl Deletions {
    pub fn tomb(&self, key: &Key) -> Option<&Tomb> {
        self.tombs.get(key)
    }

    pub fn bury(&mut self, key: &Key, version: Option<Version>, stamp: Stamp) {
        self.tombs.insert(key.clone(), Tomb { version, stamp });
        self.remember(stamp, Record::Absent(key.clone()));
    }

    pub fn exhume(&mut self, key: &Key) {
        self.tombs.remove(key);
    }

    /// Forgets the tombs of a kind that an answer overrides.
    pub fn exhume_older(&mut self, kind: &Kind, asked: Stamp) {
        self.tombs.retain(|key, tomb| tomb.stamp > asked || key.kind() != kind);
    }

    /// When the uid was marked gone.
    pub fn gone_since(&self, uid: &str) -> Option<Stamp> {
        self.gone.get(uid).copied()
    }

    pub fn condemn(&mut self, uid: &str, stamp: Stamp) {
        if !uid.is_empty() && !self.gone.contains_key(uid) {
            self.gone.insert(uid.into(), stamp);
            self.remember(stamp, Record::Gone(uid.into()));
        }
    }

    pub fn pardon(&mut self, uid: &str) {
        self.gone.remove(uid);
    }

    pub fn advance(&mut self, now: Instant) {
        self.now = Some(now);
        while self.by_age.front().is_some_and(|(since, ..)| since.is_some_and(|since| now - since > MAX_AGE)) {
            if !self.forget_oldest() {
                break;
            }
        }
    }

    fn remember(&mut self, stamp: Stamp, record: Record) {
        self.by_age.push_back((self.now, stamp, record));
        if self.by_age.len() > MAX_RECORDS {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) -> bool {
        if self.unbounded {
            return false;
        }
        match self.by_age.pop_front() {
            Some((_, stamp, Record::Absent(key))) if self.tombs.get(&key).is_some_and(|tomb| tomb.stamp == stamp) => {
                self.tombs.remove(&key);
            }
            Some((_, stamp, Record::Gone(uid))) if self.gone.get(&uid) == Some(&stamp) => self.pardon(&uid),
            _ => {}
        }
        true
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.tombs.len() + self.gone.len() + self.by_age.len()
    }
}
