//! Folds one cluster's records into its shard, a short turn at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Hub, records};
use crate::engine::Input;
use crate::intake;
use crate::kafka::hub::{Received, Stream};
use crate::settings::Fleet;
use crate::shard::Shard;
use crate::telemetry::RateLimitedLog;

/// A turn ends with the record that passes this.
const TURN: Duration = Duration::from_millis(5);
/// A history that has brought nothing for this long may have ended in something that is no record.
const ASK_FOR_END_AFTER: Duration = Duration::from_secs(2);

pub struct Folder {
    hub: Arc<Hub>,
    pub stream: Arc<Stream>,
    /// Where each partition ended when it was opened.
    ends: Vec<i64>,
    /// The partitions that have yet to reach that.
    behind: Mutex<Vec<i32>>,
    /// Cancelled once the history has been folded in.
    pub caught_up: CancellationToken,
    /// Notified after each turn.
    pub has_folded: Notify,
    /// In milliseconds since 1970, or 0.
    last_event: AtomicI64,
    fault_log: RateLimitedLog,
}

impl Folder {
    pub fn new(hub: Arc<Hub>, stream: Arc<Stream>, from: &[i64], ends: Vec<i64>) -> Arc<Self> {
        let behind = (0..).zip(from.iter().zip(&ends)).filter(|(_, (from, end))| from < end);
        Arc::new(Self {
            hub,
            stream,
            behind: Mutex::new(behind.map(|(partition, _)| partition).collect()),
            ends,
            caught_up: CancellationToken::new(),
            has_folded: Notify::new(),
            last_event: AtomicI64::new(0),
            fault_log: RateLimitedLog::default(),
        })
    }

    pub fn last_event(&self) -> Option<i64> {
        Some(self.last_event.load(Ordering::Relaxed)).filter(|at| *at > 0)
    }

    /// Runs until the shard is closed.
    pub async fn run(self: Arc<Self>, shard: Arc<Shard>) {
        while !self.behind.lock().is_empty() && !shard.is_closed() {
            if timeout(ASK_FOR_END_AFTER, self.stream.has_records()).await.is_ok() {
                self.take_turn(&shard).await;
                continue;
            }
            let folder = self.clone();
            if tokio::task::spawn_blocking(move || folder.stream.has_passed(&folder.ends)).await.unwrap_or(false) {
                break;
            }
        }
        shard.in_turn(|shard| shard.step(Input::CaughtUp)).await;
        self.caught_up.cancel();
        while shard.until_closed(self.stream.has_records()).await.is_some() {
            self.take_turn(&shard).await;
        }
    }

    async fn take_turn(self: &Arc<Self>, shard: &Arc<Shard>) {
        let folder = self.clone();
        shard.in_turn(move |shard| folder.fold_some(shard)).await;
        self.has_folded.notify_one();
    }

    fn fold_some(&self, shard: &Arc<Shard>) {
        let began = Instant::now();
        let snapshot = shard.snapshot();
        let mut folded = BTreeMap::new();
        while began.elapsed() < TURN
            && let Some(received) = self.stream.next()
        {
            let intake = intake::kafka::read(&received.record(), &snapshot.kinds, snapshot.listings());
            match intake.faults.first() {
                Some(fault) => self.note_fault(&received, fault.to_string()),
                None => self.note_event(&received),
            }
            shard.take(intake);
            folded.insert(received.partition(), received.offset() + 1);
        }
        for (partition, next) in folded {
            self.stream.note_folded(partition, next);
            self.behind.lock().retain(|behind| *behind != partition || next < self.end_of(partition));
        }
        check_limits(shard, &self.hub.config().fleet);
    }

    fn end_of(&self, partition: i32) -> i64 {
        self.ends.get(partition as usize).copied().unwrap_or(0)
    }

    fn is_history(&self, received: &Received) -> bool {
        received.offset() < self.end_of(received.partition())
    }

    /// Only its own time says when a record of the history came. One from a clock that is ahead says nothing.
    fn note_event(&self, received: &Received) {
        let now = records::now();
        let at = if self.is_history(received) { received.time().filter(|at| *at <= now) } else { Some(now) };
        self.last_event.fetch_max(at.unwrap_or(0), Ordering::Relaxed);
    }

    /// The history's faults have been dealt with by an earlier owner, if there was one.
    fn note_fault(&self, received: &Received, reason: String) {
        if self.fault_log.is_due() {
            let (partition, offset) = (received.partition(), received.offset());
            tracing::warn!(partition, offset, reason, "a record cannot be read; this is logged once a minute at most");
        }
        if !self.is_history(received) {
            self.stream.set_aside(received, reason);
        }
    }
}

pub fn check_limits(shard: &Shard, fleet: &Fleet) {
    let engine = shard.engine();
    let mirror = engine.world().mirror;
    if mirror.total_count() > fleet.max_objects {
        shard.fail(format!("it has more than {} objects, which is fleet.maxObjects", fleet.max_objects));
    } else if mirror.bytes_from_events() as f64 > fleet.max_megabytes * 1e6 {
        shard.fail(format!("its objects come to more than {} MB, which is fleet.maxMegabytes", fleet.max_megabytes));
    }
}
