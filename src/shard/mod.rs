//! One cluster: its engine behind a lock, its client, feed, timeline, outbox and metrics.
//!
//! A shard carries the engine's outputs to the edges and brings the answers back as inputs. Whatever must not wait for
//! a step reads the published `snapshot` or `gauges`, and never takes the engine's lock.

mod clock;
mod ending;
mod events;
mod feed;
mod gauges;
mod handover;
mod reading_pace;
mod reports;
mod requests;
mod snapshot;
#[cfg(test)]
mod tests;
mod timeline;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

pub use feed::{Changes, Feed, Interest, MAX_BEHIND, MAX_BYTES_PER_USER};
pub use handover::{DRAIN, HAND_OVER_WITHIN};
pub use snapshot::Snapshot;
pub use timeline::{AttributedEntry, Entry, Micros, RecordedKey, Reload, Timeline};

use crate::cluster::Cluster;
use crate::engine::{Engine, Input, Outputs, Setup};
use crate::lead::Lead;
use crate::object::Kinds;
use crate::protocol::Outcome;
use crate::publish::{Origin, ResultPublisher, Sink};
use crate::schedule::SLICE;
use crate::settings::Access;
use crate::telemetry::ClusterMetrics;
use clock::Alarm;
use events::LastEvents;
use gauges::PublishedGauges;

/// A thread that has waited this long for the engine gives its other tasks, such as probes, to another thread.
const BRIEF_WAIT: Duration = Duration::from_millis(2);

pub struct Shard {
    engine: RwLock<Engine>,
    snapshot: Mutex<Arc<Snapshot>>,
    gauges: PublishedGauges,
    lead: Lead,
    alarm: Alarm,
    last_events: Mutex<LastEvents>,
    turns: Arc<Semaphore>,
    /// Counts the steps that may have changed anything.
    changes: AtomicU64,
    is_member: bool,
    log_span: tracing::Span,
    closed: CancellationToken,
    failure: OnceLock<String>,
    /// None without cluster access.
    pub cluster: Option<Cluster>,
    pub feed: Feed,
    pub timeline: Timeline,
    pub results: Arc<ResultPublisher>,
    pub metrics: Arc<ClusterMetrics>,
}

/// Where a shard learns the cluster's state from, when it starts.
pub enum Start {
    /// It lists the cluster, through this client.
    Listing(Box<Cluster>),
    /// It reads a stream from its beginning, and knows nothing for certain until `Input::CaughtUp`.
    History { is_ordered: bool },
    /// It takes whatever events come.
    Events,
}

/// What all shards of a process use together.
#[derive(Clone)]
pub struct Shared {
    pub sink: Arc<Sink>,
    pub metrics: Arc<ClusterMetrics>,
    /// A permit for each slice of work that may run at once. They are given out in the order of asking.
    pub turns: Arc<Semaphore>,
}

/// Puts the cluster's name on each line that is logged within it.
pub fn log_span(cluster: &str) -> tracing::Span {
    tracing::error_span!(parent: None, "member", cluster)
}

impl Shard {
    /// The only shard of its process.
    pub fn new(setup: Arc<Setup>, start: Start, origin: Origin, sink: Sink) -> Arc<Self> {
        // The client counts its requests, so the shard's metrics are the client's.
        let metrics = if let Start::Listing(cluster) = &start { cluster.metrics.clone() } else { Arc::default() };
        Self::among(setup, start, origin, Shared { sink: sink.into(), metrics, turns: Semaphore::new(1).into() })
    }

    pub fn among(setup: Arc<Setup>, start: Start, origin: Origin, shared: Shared) -> Arc<Self> {
        let Shared { sink, metrics, turns } = shared;
        let is_member = setup.settings.is_member;
        let log_span = if is_member { log_span(&setup.settings.cluster.name) } else { tracing::Span::none() };
        let access = setup.settings.cluster.access;
        let mut engine = Engine::new(setup, access, Instant::now());
        engine.work_in_slices_of(SLICE);
        engine.set_date(Instant::now(), chrono::Utc::now());
        if let Start::History { is_ordered } = start {
            engine.await_history(is_ordered);
        }
        let cluster = if let Start::Listing(cluster) = start { Some(*cluster) } else { None };
        reports::register_series(&metrics, engine.setup());
        let lead = Lead::default();
        Arc::new(Self {
            snapshot: Mutex::new(Arc::new(Snapshot::of(&engine))),
            gauges: if is_member { PublishedGauges::default() } else { PublishedGauges::new(&engine) },
            engine: RwLock::new(engine),
            alarm: Alarm::default(),
            last_events: Mutex::default(),
            turns,
            changes: AtomicU64::new(0),
            is_member,
            log_span,
            closed: CancellationToken::new(),
            failure: OnceLock::new(),
            cluster,
            feed: Feed::default(),
            timeline: if is_member { Timeline::small() } else { Timeline::default() },
            results: ResultPublisher::new(origin, sink, lead.clone(), metrics.clone()),
            lead,
            metrics,
        })
    }

    /// A consistent view. No step runs while it is held.
    pub fn engine(&self) -> RwLockReadGuard<'_, Engine> {
        self.engine.try_read_for(BRIEF_WAIT).unwrap_or_else(|| block_in_place(|| self.engine.read()))
    }

    fn engine_mut(&self) -> RwLockWriteGuard<'_, Engine> {
        self.engine.try_write_for(BRIEF_WAIT).unwrap_or_else(|| block_in_place(|| self.engine.write()))
    }

    /// As of the latest step that has ended. It never waits for one.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.lock().clone()
    }

    /// The kinds that are mirrored now.
    pub fn kinds(&self) -> Arc<Kinds> {
        self.snapshot.lock().kinds.clone()
    }

    /// While this stays the same, so does all that the engine knows.
    pub fn change_count(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    /// Extends the time until which this process may write. It never waits for a step.
    pub fn renew_lead(&self, until: Instant) {
        self.lead.extend(until);
    }

    /// Makes sure that this process does not lead.
    pub fn step_down(self: &Arc<Self>) {
        if self.snapshot().is_leading {
            // Nothing more is sent, even while the step waits for the engine.
            self.lead.end();
            self.step(Input::StepDown);
        }
    }

    pub fn reconfigure(self: &Arc<Self>, setup: Arc<Setup>) {
        let changed = setup.planners_changed_since(&self.snapshot().setup.file_alone());
        self.timeline.record_reload(Ok(changed.into_iter().collect()));
        self.step(Input::Setup(setup));
    }

    /// A refused config never reaches the engine.
    pub fn note_refused_config(&self, why: &str) {
        self.timeline.record_reload(Err(why));
    }

    pub fn step(self: &Arc<Self>, input: Input) -> Outcome {
        if let Input::Lead(_, Some(until)) = &input {
            self.lead.extend(*until);
        }
        let mut engine = self.engine_mut();
        if self.is_closed() {
            return Outcome::Ignored;
        }
        if let Some(until) = self.lead.until() {
            engine.renew_lead(until);
        }
        engine.set_waiting_results(self.results.waiting_their_turn());
        let was_announcing = engine.is_announcing();
        let is_tick = matches!(input, Input::Tick);
        let Some(outputs) = self.contain(|| engine.step(input, Instant::now())) else {
            // Readers must not find it half updated.
            *engine = Engine::new(self.snapshot().setup.clone(), Access::None, Instant::now());
            return Outcome::Ignored;
        };
        let Outputs { outcome, begins_announcement, mut results, requests, downloads, reports, diffs, work } = outputs;
        if !is_tick || work > 0 || !results.is_empty() {
            self.changes.fetch_add(1, Ordering::Release);
        }
        // These are under the lock, so that they keep the order of their steps.
        self.follow_lead(was_announcing, begins_announcement, &engine);
        self.publish_snapshot(&engine);
        if begins_announcement {
            self.results.begin_announcement();
        }
        self.timeline.record(&mut results, engine.world().mirror);
        self.results.push(results);
        self.feed.publish(&diffs);
        self.alarm.ring_no_later_than(engine.wake_at());
        let permit = self.lead.permit();
        if engine.postponed_count() > 0 {
            // Whoever waits for the engine gets it before the next slice.
            RwLockWriteGuard::unlock_fair(engine);
        } else {
            drop(engine);
        }

        self.metrics.work.inc_by(work as u64);
        for report in reports {
            self.log_span.in_scope(|| reports::log(&self.metrics, report));
        }
        for request in requests {
            self.send(request, permit.clone());
        }
        for download in downloads {
            self.download(download);
        }
        outcome
    }

    /// The next writer announces everything again, and an older result must not follow its newer one. It cannot know
    /// of removals, so those wait until this process leads again, and go out then if they are still true.
    fn follow_lead(&self, was_announcing: bool, begins_announcement: bool, engine: &Engine) {
        if was_announcing && !engine.is_announcing() {
            self.lead.end();
            self.results.keep_only(|result| result.ty.is_removal());
            self.timeline.end_leading();
        } else if !was_announcing && engine.is_announcing() {
            self.results.keep_only(|result| engine.is_true_removal(result));
            self.lead.begin();
            self.timeline.begin_leading(begins_announcement);
        }
    }

    fn publish_snapshot(&self, engine: &Engine) {
        let mut published = self.snapshot.lock();
        if !Arc::ptr_eq(&published.setup, engine.setup()) {
            reports::register_series(&self.metrics, engine.setup());
        }
        if !published.describes(engine) {
            *published = Arc::new(Snapshot::of(engine));
        }
    }
}
