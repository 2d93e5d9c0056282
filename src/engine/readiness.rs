//! Which claimed targets have not been ready for longer than `cluster.readyWithin`.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};

use super::plans::Plans;
use crate::mirror::{Diff, Mirror};
use crate::object::{Key, Unreadiness};
use crate::schedule::Timers;

/// What a target's grace period is measured by.
#[derive(Clone, Copy, Default)]
pub enum Clock {
    /// The time for which this process has seen it not ready.
    #[default]
    Own,
    /// The time that the target gives counts too, so that a restart begins no new grace period.
    Dated(Instant, DateTime<Utc>),
    /// Files are of no known time. Only a `Ready` that is `False` counts, and it counts at once.
    None,
}

#[derive(Default)]
pub struct Readiness {
    pub clock: Clock,
    grace: Duration,
    /// For each target that is not ready: when that was first seen, and how long it had lasted by then.
    unready: HashMap<Key, (Instant, Duration)>,
    grace_ends: Timers<Key>,
    overdue: HashSet<Key>,
}

impl Readiness {
    pub fn is_overdue(&self, key: &Key) -> bool {
        self.overdue.contains(key)
    }

    pub fn is_in_grace(&self, key: &Key) -> bool {
        self.unready.contains_key(key) && !self.is_overdue(key)
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.grace_ends.next()
    }

    /// Takes the grace period of the config. Returns the targets for which that, or the time that has passed, matters.
    pub fn advance(&mut self, grace: Duration, now: Instant) -> Vec<Key> {
        let mut keys: Vec<Key> = std::iter::from_fn(|| self.grace_ends.pop_due(now)).collect();
        if std::mem::replace(&mut self.grace, grace) != grace {
            keys = self.unready.keys().cloned().collect();
            keys.sort();
        }
        for key in &keys {
            self.schedule(key, now);
        }
        keys
    }

    /// Looks at the objects that have changed, and at the targets whose claims have.
    pub fn follow<'a>(
        &mut self,
        mirror: &Mirror,
        plans: &Plans,
        diffs: &'a [Diff],
        revised: impl Iterator<Item = &'a Key>,
        now: Instant,
    ) {
        for Diff { key, old, new } in diffs {
            if old.as_ref().map(|old| old.uid()) != new.as_ref().map(|new| new.uid()) {
                self.forget(key);
            }
        }
        for key in diffs.iter().map(|diff| &diff.key).chain(revised).filter(|key| key.part().is_none()) {
            let target = plans.winner(key).and_then(|_| mirror.get(key));
            match target.and_then(|target| self.age_of(&target.unreadiness()?, now)) {
                // Knative moves the time of a condition whenever its message changes, so the first that was seen counts.
                Some(age) if !self.unready.contains_key(key) => {
                    self.unready.insert(key.clone(), (now, age));
                    self.schedule(key, now);
                }
                Some(_) => {}
                None => self.forget(key),
            }
        }
    }

    /// How long it has lasted by now. None if it does not count.
    fn age_of(&self, unreadiness: &Unreadiness, now: Instant) -> Option<Duration> {
        match (self.clock, unreadiness.since) {
            (Clock::None, _) => unreadiness.is_false.then_some(Duration::MAX),
            (Clock::Dated(instant, date), Some(since)) => {
                let date_now = date + now.saturating_duration_since(instant);
                Some((date_now - since).to_std().unwrap_or_default())
            }
            _ => Some(Duration::ZERO),
        }
    }

    fn schedule(&mut self, key: &Key, now: Instant) {
        let Some((seen_at, age)) = self.unready.get(key) else { return };
        let grace_end = *seen_at + self.grace.saturating_sub(*age);
        if grace_end <= now {
            self.grace_ends.cancel(key);
            self.overdue.insert(key.clone());
        } else {
            self.grace_ends.set(key, grace_end);
            self.overdue.remove(key);
        }
    }

    fn forget(&mut self, key: &Key) {
        if self.unready.remove(key).is_some() {
            self.grace_ends.cancel(key);
            self.overdue.remove(key);
        }
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.unready.len() + self.overdue.len()
    }
}
