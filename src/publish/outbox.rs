//! Results that wait for the sink: in order per target, and no more of them than there are targets.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use foldhash::HashMap;

use super::marker::WaitingMarker;
use crate::protocol::{Announcement, ResultType};
use crate::schedule::{IDLE_CAPACITY, Timers, Turns};
use crate::syntax::SharedSize;
use crate::telemetry::ClusterMetrics;

/// Beyond this many waiting results or bytes, or this many for one target, only each target's latest is kept.
const MAX_UNCOALESCED: usize = 10_000;
const MAX_UNCOALESCED_BYTES: usize = 32 << 20;
const MAX_PER_KEY: usize = 16;
/// Removals are about things that no longer exist, so nothing else bounds them.
const MAX_REMOVALS: usize = 50_000;
const MAX_REMOVAL_BYTES: usize = 128 << 20;
/// Removals above this size may fill only half of that, so that they leave room for the usual ones.
const LARGE_RESULT: usize = 16 << 10;

/// A result with the id and time that it keeps through retries.
#[derive(Debug)]
pub struct PendingResult {
    pub id: String,
    pub time: DateTime<Utc>,
    pub announcement: Announcement,
    /// The id of the latest full announcement that had begun when the result was made.
    pub full_announcement: Option<u64>,
    /// Counts the results in the order in which they came.
    serial: u64,
    /// How often in a row the sink had failed its key's results, when it was given out.
    pub failures: u32,
}

/// The results of one key, oldest first.
#[derive(Default)]
struct Line {
    results: VecDeque<PendingResult>,
    failures: u32,
}

/// Each key in `lines` is in flight, or else in just one of `ready`, `retries` and `due_retries`.
#[derive(Default)]
pub struct Outbox {
    lines: HashMap<Arc<str>, Line>,
    ready: Turns<Arc<str>>,
    retries: Timers<Arc<str>>,
    /// By their failures, so that results which always fail come after one that has failed once.
    due_retries: BTreeMap<u32, VecDeque<Arc<str>>>,
    /// How many lines have failures.
    failing_count: usize,
    /// Of the results that are waiting or in flight.
    all: Amount,
    removals: Amount,
    /// The sink was found down, and has not answered since.
    is_sink_down: bool,
    /// The sink has refused a result for good, at some time.
    has_lost_result: bool,
    /// The id of the latest full announcement.
    pub full_announcement: Option<u64>,
    marker: Option<WaitingMarker>,
    last_serial: u64,
    metrics: Arc<ClusterMetrics>,
}

#[derive(Default)]
struct Amount {
    count: usize,
    size: SharedSize,
}

impl Amount {
    fn add(&mut self, result: &Announcement) {
        self.count += 1;
        self.size.add(&result.data);
    }

    fn remove(&mut self, result: &Announcement) {
        self.count -= 1;
        self.size.remove(&result.data);
    }
}

impl Outbox {
    pub fn new(metrics: Arc<ClusterMetrics>) -> Self {
        Self { metrics, ..Self::default() }
    }

    /// Ids are microseconds since 1970, so that a subscriber can tell the later of two, also from another writer.
    pub fn begin_announcement(&mut self) {
        let now = u64::try_from(Utc::now().timestamp_micros()).unwrap_or_default();
        self.full_announcement = Some(self.full_announcement.map_or(now, |last| now.max(last.saturating_add(1))));
        self.marker = None;
    }

    pub fn push(&mut self, announcement: Announcement) {
        if announcement.ty == ResultType::Complete {
            self.marker = Some(WaitingMarker::new(announcement, self.last_serial, self.lines.keys().cloned()));
        } else {
            self.add_to_line(announcement);
        }
    }

    fn add_to_line(&mut self, mut announcement: Announcement) {
        let key = announcement.key.clone();
        let is_crowded = self.all.count >= MAX_UNCOALESCED || self.all.size.bytes() >= MAX_UNCOALESCED_BYTES;
        if let Some(line) = self.lines.get_mut(&key)
            && (is_crowded || self.is_sink_down || line.failures > 0 || line.results.len() >= MAX_PER_KEY)
        {
            for superseded in std::mem::take(&mut line.results) {
                self.discard_superseded(&superseded);
            }
        }
        if announcement.ty.is_removal() {
            if !self.has_room_for_removal(&announcement) {
                super::count_result(&self.metrics, announcement.ty, "dropped");
                // Keys that are left without a result must not pile up either.
                if self.ready.len() > self.all.count + 1000 {
                    self.forget_empty_ready_keys();
                }
                return;
            }
            self.removals.add(&announcement);
        }
        self.all.add(&announcement);
        let id = announcement.id.take().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let line = self.lines.entry(key.clone()).or_insert_with(|| {
            self.ready.push(announcement.about.home(), key);
            Line { results: VecDeque::with_capacity(1), failures: 0 }
        });
        self.last_serial += 1;
        line.results.push_back(PendingResult {
            id,
            time: Utc::now(),
            announcement,
            full_announcement: self.full_announcement,
            serial: self.last_serial,
            failures: 0,
        });
    }

    fn has_room_for_removal(&self, removal: &Announcement) -> bool {
        let max_bytes = if removal.data.len() > LARGE_RESULT { MAX_REMOVAL_BYTES / 2 } else { MAX_REMOVAL_BYTES };
        self.removals.count < MAX_REMOVALS && self.removals.size.bytes() < max_bytes
    }

    fn forget_empty_ready_keys(&mut self) {
        let mut ready = std::mem::take(&mut self.ready);
        while let Some(key) = ready.pop() {
            self.make_ready(&key);
        }
    }

    /// Gives out the next result that has not failed. No other with its key is given out until it is settled or put
    /// back.
    pub fn take(&mut self) -> Option<PendingResult> {
        loop {
            if let Some(marker) = self.marker.take_if(|marker| marker.is_due()) {
                self.add_to_line(marker.result);
            }
            let key = self.ready.pop()?;
            if let Some(pending) = self.take_first_of(&key) {
                return Some(pending);
            }
        }
    }

    /// Like `take`, for the results that have failed and are due again.
    pub fn take_retry(&mut self, now: Instant) -> Option<PendingResult> {
        while let Some(key) = self.retries.pop_due(now) {
            let failures = self.lines.get(&key).map_or(0, |line| line.failures);
            self.due_retries.entry(failures).or_default().push_back(key);
        }
        loop {
            let mut fewest_failures = self.due_retries.first_entry()?;
            let Some(key) = fewest_failures.get_mut().pop_front() else {
                fewest_failures.remove();
                continue;
            };
            if let Some(pending) = self.take_first_of(&key) {
                return Some(pending);
            }
        }
    }

    pub fn next_retry_at(&self) -> Option<Instant> {
        self.retries.next()
    }

    /// Forgets the key if it has no result.
    fn take_first_of(&mut self, key: &Arc<str>) -> Option<PendingResult> {
        let line = self.lines.get_mut(key)?;
        let Some(first) = line.results.pop_front() else {
            self.forget(key);
            return None;
        };
        let failures = line.failures;
        // A subscriber would drop what the later announcement has repeated by now.
        if first.announcement.ty == ResultType::Complete && first.full_announcement != self.full_announcement {
            self.discard_superseded(&first);
            return self.take_first_of(key);
        }
        Some(PendingResult { failures, ..first })
    }

    /// Ends a result that was given out, which the sink has taken or refused for good.
    pub fn settle(&mut self, pending: &PendingResult, delivered: bool) {
        self.is_sink_down = false;
        self.has_lost_result |= !delivered;
        self.uncount(pending);
        let key = &pending.announcement.key;
        if let Some(marker) = &mut self.marker {
            marker.note_settled(key, pending.serial);
        }
        if let Some(line) = self.lines.get_mut(key) {
            self.failing_count -= usize::from(std::mem::take(&mut line.failures) > 0);
        }
        self.make_ready(key);
    }

    /// Takes back a result that has to be sent again, and keeps only the latest of its key. With `retry_at` the key
    /// waits until then, apart from the others. Without, the sink is down, and the key is not to blame.
    pub fn put_back(&mut self, pending: PendingResult, retry_at: Option<Instant>) {
        self.is_sink_down = retry_at.is_none();
        let key = pending.announcement.key.clone();
        let line = self.lines.entry(key.clone()).or_default();
        line.results.push_front(pending);
        let superseded: Vec<PendingResult> = line.results.drain(..line.results.len() - 1).collect();
        match retry_at {
            Some(at) => {
                self.failing_count += usize::from(line.failures == 0);
                line.failures += 1;
                self.retries.set(&key, at);
            }
            None => self.make_ready(&key),
        }
        for pending in &superseded {
            self.discard_superseded(pending);
        }
    }

    /// Drops every waiting result, except the latest of a key if `is_kept` says so.
    pub fn keep_only(&mut self, is_kept: impl Fn(&Announcement) -> bool) {
        self.marker = None;
        let mut dropped = Vec::new();
        for line in self.lines.values_mut() {
            let kept = line.results.pop_back_if(|last| is_kept(&last.announcement));
            dropped.extend(std::mem::replace(&mut line.results, kept.into_iter().collect()));
        }
        for pending in &dropped {
            self.discard_superseded(pending);
        }
    }

    /// For a key that is neither in flight nor queued. It is forgotten if no result waits.
    fn make_ready(&mut self, key: &Arc<str>) {
        match self.lines.get(key).and_then(|line| line.results.front()) {
            Some(first) => self.ready.push(first.announcement.about.home(), key.clone()),
            None => self.forget(key),
        }
    }

    fn forget(&mut self, key: &Arc<str>) {
        if let Some(marker) = &mut self.marker {
            marker.note_emptied(key);
        }
        self.failing_count -= usize::from(self.lines.remove(key).is_some_and(|line| line.failures > 0));
        if self.lines.is_empty() {
            self.lines.shrink_to(IDLE_CAPACITY);
        }
    }

    fn discard_superseded(&mut self, pending: &PendingResult) {
        super::count_result(&self.metrics, pending.announcement.ty, "coalesced");
        self.uncount(pending);
    }

    fn uncount(&mut self, pending: &PendingResult) {
        self.all.remove(&pending.announcement);
        if pending.announcement.ty.is_removal() {
            self.removals.remove(&pending.announcement);
        }
    }

    pub fn len(&self) -> usize {
        self.all.count + usize::from(self.marker.is_some())
    }

    /// A key that has failed keeps only its latest result.
    pub fn waiting_their_turn(&self) -> usize {
        self.all.count.saturating_sub(self.failing_count)
    }

    /// Whether the sink is down, or has failed a result that it has not taken since.
    pub fn is_failing(&self) -> bool {
        self.is_sink_down || self.failing_count > 0
    }

    pub fn is_clean(&self) -> bool {
        self.len() == 0 && !self.has_lost_result
    }
}

#[cfg(test)]
mod tests;
