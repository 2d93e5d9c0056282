//! Results that wait for the sink: in order per target, and no more of them than there are targets.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::protocol::Announcement;
use crate::telemetry::ClusterMetrics;

/// Beyond this many waiting results, or this many for one target, only each target's latest is kept.
const MAX_UNCOALESCED: usize = 10_000;
const MAX_PER_KEY: usize = 16;
/// Removals are about things that no longer exist, so nothing else bounds them.
const MAX_REMOVALS: usize = 50_000;

/// A result with the id and time that it keeps through retries.
#[derive(Debug)]
pub struct Letter {
    pub id: String,
    pub time: DateTime<Utc>,
    pub announcement: Announcement,
}

#[derive(Default)]
pub struct Outbox {
    /// Keys with a letter to send and none in flight.
    ready: VecDeque<Arc<str>>,
    /// Has an entry for every key that is ready or in flight.
    waiting: HashMap<Arc<str>, VecDeque<Letter>>,
    /// Letters waiting or in flight, and how many of them are removals.
    letters: usize,
    removals: usize,
    failing: bool,
    lost: bool,
    metrics: Arc<ClusterMetrics>,
}

impl Outbox {
    pub fn new(metrics: Arc<ClusterMetrics>) -> Self {
        Self { metrics, ..Self::default() }
    }

    pub fn push(&mut self, mut announcement: Announcement) {
        let key = announcement.key.clone();
        let is_crowded = self.failing || self.letters >= MAX_UNCOALESCED;
        let superseded = self.waiting.get_mut(&key).filter(|waiting| is_crowded || waiting.len() >= MAX_PER_KEY);
        for letter in superseded.map(std::mem::take).unwrap_or_default() {
            self.discard(&letter, "coalesced");
        }
        if announcement.ty.is_removal() && self.removals >= MAX_REMOVALS {
            super::count(&self.metrics, announcement.ty, "dropped");
            // Keys that are left without a letter must not pile up either.
            if self.ready.len() > self.letters + 1000 {
                let waiting = &mut self.waiting;
                self.ready.retain(|key| {
                    waiting.get(key).is_some_and(|letters| !letters.is_empty()) || waiting.remove(key).is_none()
                });
            }
            return;
        }
        self.letters += 1;
        self.removals += usize::from(announcement.ty.is_removal());
        let id = announcement.id.take().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let waiting = self.waiting.entry(key.clone()).or_insert_with(|| {
            self.ready.push_back(key);
            VecDeque::with_capacity(1)
        });
        waiting.push_back(Letter { id, time: Utc::now(), announcement });
    }

    /// The next letter. No other with its key is given out until it is settled or put back.
    pub fn take(&mut self) -> Option<Letter> {
        loop {
            let key = self.ready.pop_front()?;
            match self.waiting.get_mut(&key).and_then(VecDeque::pop_front) {
                Some(letter) => return Some(letter),
                None => _ = self.waiting.remove(&key),
            }
        }
    }

    pub fn settle(&mut self, letter: &Letter, delivered: bool) {
        self.failing &= !delivered;
        self.lost |= !delivered;
        self.uncount(letter);
        self.unblock(&letter.announcement.key);
    }

    /// It goes to the back, so that a result that the sink chokes on holds up no other.
    pub fn put_back(&mut self, letter: Letter) {
        self.failing = true;
        let key = letter.announcement.key.clone();
        let mut letters = self.waiting.remove(&key).unwrap_or_default();
        letters.push_front(letter);
        for superseded in letters.drain(..letters.len() - 1) {
            self.discard(&superseded, "coalesced");
        }
        self.waiting.insert(key.clone(), letters);
        self.unblock(&key);
    }

    pub fn keep_only_removals(&mut self) {
        let mut dropped = Vec::new();
        for letters in self.waiting.values_mut() {
            let removal = letters.pop_back_if(|last| last.announcement.ty.is_removal());
            dropped.extend(std::mem::replace(letters, removal.into_iter().collect()));
        }
        dropped.iter().for_each(|letter| self.discard(letter, "coalesced"));
    }

    fn unblock(&mut self, key: &Arc<str>) {
        if self.waiting.get(key).is_some_and(|waiting| !waiting.is_empty()) {
            self.ready.push_back(key.clone());
        } else {
            self.waiting.remove(key);
        }
    }

    fn discard(&mut self, letter: &Letter, why: &str) {
        super::count(&self.metrics, letter.announcement.ty, why);
        self.uncount(letter);
    }

    fn uncount(&mut self, letter: &Letter) {
        self.letters -= 1;
        self.removals -= usize::from(letter.announcement.ty.is_removal());
    }

    pub fn len(&self) -> usize {
        self.letters
    }

    pub fn is_clean(&self) -> bool {
        self.letters == 0 && !self.lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::ResultType;

    fn result(ty: ResultType, key: &str, data: &str) -> Announcement {
        Announcement {
            ty,
            id: None,
            key: key.into(),
            namespace: String::new(),
            data: data.into(),
            cause: Default::default(),
        }
    }

    fn drain(outbox: &mut Outbox) -> Vec<String> {
        let mut sent = Vec::new();
        while let Some(letter) = outbox.take() {
            outbox.settle(&letter, true);
            sent.push(letter.announcement.data);
        }
        sent
    }

    #[test]
    fn a_healthy_sink_gets_every_result_and_one_per_target_at_a_time() {
        let mut outbox = Outbox::default();
        [("a", "a1"), ("a", "a2"), ("b", "b1")]
            .into_iter()
            .for_each(|(k, data)| outbox.push(result(ResultType::Applied, k, data)));
        let first = outbox.take().unwrap();
        assert_eq!(drain(&mut outbox), ["b1"]);
        outbox.settle(&first, true);
        assert_eq!(drain(&mut outbox), ["a2"]);
        assert!(outbox.is_clean() && outbox.waiting.is_empty());
    }

    #[test]
    fn while_the_sink_fails_only_the_latest_waits_and_keeps_its_id() {
        let mut outbox = Outbox::default();
        outbox.push(result(ResultType::Applied, "a", "first"));
        let letter = outbox.take().unwrap();
        let id = letter.id.clone();
        outbox.put_back(letter);
        let again = outbox.take().unwrap();
        assert_eq!(again.id, id);
        (0..100).for_each(|n| outbox.push(result(ResultType::Applied, "a", &n.to_string())));
        outbox.put_back(again);
        assert_eq!(drain(&mut outbox), ["99"]);
    }

    #[test]
    fn endless_churn_against_a_dead_sink_is_bounded() {
        let mut outbox = Outbox::default();
        for n in 0..MAX_REMOVALS + 20_000 {
            outbox.push(result(ResultType::Applied, &n.to_string(), ""));
            outbox.push(result(ResultType::Released, &n.to_string(), ""));
        }
        assert!(outbox.len() <= MAX_REMOVALS + MAX_UNCOALESCED);
        assert!(outbox.waiting.len() <= MAX_REMOVALS + MAX_UNCOALESCED && outbox.ready.len() <= outbox.waiting.len());
    }
}
