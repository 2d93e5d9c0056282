//! What the mirror remembers of deletions, so that a late event cannot bring an object back.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::Stamp;
use crate::object::{Key, Kind, Uid, Version};

const MAX_AGE: Duration = Duration::from_secs(3600);
const MAX_REMEMBERED: usize = 20_000;

/// A key that held nothing as of a version.
pub struct Absence {
    pub version: Option<Version>,
    pub stamp: Stamp,
}

enum Deleted {
    Key(Key),
    Uid(Uid),
}

/// One deletion in the queue by which deletions expire.
struct Queued {
    /// None if the mirror had not yet been told the time.
    since: Option<Instant>,
    stamp: Stamp,
    deleted: Deleted,
}

#[derive(Default)]
pub struct Deletions {
    /// If set, no deletion expires.
    pub unbounded: bool,
    absences: HashMap<Key, Absence>,
    /// When each uid was recorded as gone.
    gone: HashMap<Uid, Stamp>,
    /// Oldest first. An entry whose stamp no longer matches its map's was superseded.
    by_age: VecDeque<Queued>,
    now: Option<Instant>,
}

impl Deletions {
    pub fn absence(&self, key: &Key) -> Option<&Absence> {
        self.absences.get(key)
    }

    pub fn record_absence(&mut self, key: &Key, version: Option<Version>, stamp: Stamp) {
        self.absences.insert(key.clone(), Absence { version, stamp });
        self.enqueue(stamp, Deleted::Key(key.clone()));
    }

    pub fn forget_absence(&mut self, key: &Key) {
        self.absences.remove(key);
    }

    /// Forgets the absences of a kind that the answer to a listing overrides.
    pub fn forget_absences_before(&mut self, kind: &Kind, asked: Stamp) {
        self.absences.retain(|key, absence| absence.stamp > asked || key.kind() != kind);
    }

    /// When the uid was marked gone.
    pub fn gone_since(&self, uid: &str) -> Option<Stamp> {
        self.gone.get(uid).copied()
    }

    pub fn record_gone(&mut self, uid: &str, stamp: Stamp) {
        if !uid.is_empty() && !self.gone.contains_key(uid) {
            self.gone.insert(uid.into(), stamp);
            self.enqueue(stamp, Deleted::Uid(uid.into()));
        }
    }

    pub fn forget_gone(&mut self, uid: &str) {
        self.gone.remove(uid);
    }

    /// Notes the time, and forgets the deletions that are older than [`MAX_AGE`].
    pub fn expire(&mut self, now: Instant) {
        self.now = Some(now);
        let is_expired = |queued: &Queued| queued.since.is_some_and(|since| now - since > MAX_AGE);
        while !self.unbounded && self.by_age.front().is_some_and(is_expired) {
            self.forget_oldest();
        }
    }

    fn enqueue(&mut self, stamp: Stamp, deleted: Deleted) {
        self.by_age.push_back(Queued { since: self.now, stamp, deleted });
        if !self.unbounded && self.by_age.len() > MAX_REMEMBERED {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        let Some(Queued { stamp, deleted, .. }) = self.by_age.pop_front() else { return };
        match deleted {
            Deleted::Key(key) => {
                if self.absence(&key).is_some_and(|absence| absence.stamp == stamp) {
                    self.forget_absence(&key);
                }
            }
            Deleted::Uid(uid) => {
                if self.gone_since(&uid) == Some(stamp) {
                    self.forget_gone(&uid);
                }
            }
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.absences.len() + self.gone.len() + self.by_age.len()
    }
}
