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
pub struct PendingResult {
    pub id: String,
    pub time: DateTime<Utc>,
    pub announcement: Announcement,
}

#[derive(Default)]
pub struct Outbox {
    /// The keys with a result to send and none in flight.
    ready: VecDeque<Arc<str>>,
    /// The results of each key, oldest first. Every key that is ready or in flight has an entry.
    waiting: HashMap<Arc<str>, VecDeque<PendingResult>>,
    /// How many results are waiting or in flight.
    pending_count: usize,
    /// How many of the pending results are removals.
    removal_count: usize,
    /// A result has been put back, and none has been delivered since.
    is_sink_failing: bool,
    /// The sink has refused a result for good, at some time.
    has_lost_result: bool,
    metrics: Arc<ClusterMetrics>,
}

impl Outbox {
    pub fn new(metrics: Arc<ClusterMetrics>) -> Self {
        Self { metrics, ..Self::default() }
    }

    pub fn push(&mut self, mut announcement: Announcement) {
        let key = announcement.key.clone();
        let is_crowded = self.is_sink_failing || self.pending_count >= MAX_UNCOALESCED;
        if let Some(queue) = self.waiting.get_mut(&key)
            && (is_crowded || queue.len() >= MAX_PER_KEY)
        {
            for superseded in std::mem::take(queue) {
                self.discard_superseded(&superseded);
            }
        }
        if announcement.ty.is_removal() && self.removal_count >= MAX_REMOVALS {
            super::count_result(&self.metrics, announcement.ty, "dropped");
            // Keys that are left without a result must not pile up either.
            if self.ready.len() > self.pending_count + 1000 {
                self.forget_empty_ready_keys();
            }
            return;
        }
        self.pending_count += 1;
        self.removal_count += usize::from(announcement.ty.is_removal());
        let id = announcement.id.take().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let waiting = self.waiting.entry(key.clone()).or_insert_with(|| {
            self.ready.push_back(key);
            VecDeque::with_capacity(1)
        });
        waiting.push_back(PendingResult { id, time: Utc::now(), announcement });
    }

    fn forget_empty_ready_keys(&mut self) {
        self.ready.retain(|key| {
            let is_empty = self.waiting.get(key).is_some_and(VecDeque::is_empty);
            if is_empty {
                self.waiting.remove(key);
            }
            !is_empty
        });
    }

    /// Gives out the next result. No other with its key is given out until it is settled or put back.
    pub fn take(&mut self) -> Option<PendingResult> {
        loop {
            let key = self.ready.pop_front()?;
            if let Some(pending) = self.waiting.get_mut(&key).and_then(VecDeque::pop_front) {
                return Some(pending);
            }
            self.waiting.remove(&key);
        }
    }

    /// Ends a result that was given out, which the sink has taken or refused for good.
    pub fn settle(&mut self, pending: &PendingResult, delivered: bool) {
        if delivered {
            self.is_sink_failing = false;
        } else {
            self.has_lost_result = true;
        }
        self.uncount(pending);
        self.unblock(&pending.announcement.key);
    }

    /// Takes back a result that has to be retried, and keeps only the latest of its key.
    /// The key goes to the back, so that a result that the sink keeps failing on holds up no other.
    pub fn put_back(&mut self, pending: PendingResult) {
        self.is_sink_failing = true;
        let key = pending.announcement.key.clone();
        let mut queue = self.waiting.remove(&key).unwrap_or_default();
        queue.push_front(pending);
        for superseded in queue.drain(..queue.len() - 1) {
            self.discard_superseded(&superseded);
        }
        self.waiting.insert(key.clone(), queue);
        self.unblock(&key);
    }

    /// Drops every waiting result, except a removal that is the latest of its key.
    pub fn keep_only_removals(&mut self) {
        let mut dropped = Vec::new();
        for queue in self.waiting.values_mut() {
            let removal = queue.pop_back_if(|last| last.announcement.ty.is_removal());
            dropped.extend(std::mem::replace(queue, removal.into_iter().collect()));
        }
        for pending in &dropped {
            self.discard_superseded(pending);
        }
    }

    /// Makes a key ready again now that none of its results is in flight, or forgets it if none waits.
    fn unblock(&mut self, key: &Arc<str>) {
        if self.waiting.get(key).is_some_and(|waiting| !waiting.is_empty()) {
            self.ready.push_back(key.clone());
        } else {
            self.waiting.remove(key);
        }
    }

    fn discard_superseded(&mut self, pending: &PendingResult) {
        super::count_result(&self.metrics, pending.announcement.ty, "coalesced");
        self.uncount(pending);
    }

    fn uncount(&mut self, pending: &PendingResult) {
        self.pending_count -= 1;
        self.removal_count -= usize::from(pending.announcement.ty.is_removal());
    }

    pub fn len(&self) -> usize {
        self.pending_count
    }

    pub fn is_clean(&self) -> bool {
        self.pending_count == 0 && !self.has_lost_result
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
        while let Some(pending) = outbox.take() {
            outbox.settle(&pending, true);
            sent.push(pending.announcement.data);
        }
        sent
    }

    #[test]
    fn a_healthy_sink_gets_every_result_and_one_per_target_at_a_time() {
        let mut outbox = Outbox::default();
        for (key, data) in [("a", "a1"), ("a", "a2"), ("b", "b1")] {
            outbox.push(result(ResultType::Applied, key, data));
        }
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
        let pending = outbox.take().unwrap();
        let id = pending.id.clone();
        outbox.put_back(pending);
        let again = outbox.take().unwrap();
        assert_eq!(again.id, id);
        for n in 0..100 {
            outbox.push(result(ResultType::Applied, "a", &n.to_string()));
        }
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
