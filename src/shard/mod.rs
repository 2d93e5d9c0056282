//! One cluster: its engine behind a lock, its client, feed, timeline, outbox and metrics.
//!
//! A shard carries the engine's outputs to the edges and brings the answers back as inputs. Whatever must not wait for
//! a step reads the published `snapshot` or `gauges`, and never takes the engine's lock.

mod clock;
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

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::task::block_in_place;

pub use feed::{Changes, Feed, Interest, MAX_BEHIND, MAX_BYTES_PER_USER};
pub use snapshot::Snapshot;
pub use timeline::{AttributedEntry, Entry, Micros, RecordedKey, Reload, Timeline};

use crate::cluster::Cluster;
use crate::engine::{Engine, Input, Outputs, Setup};
use crate::lead::Lead;
use crate::object::Kinds;
use crate::protocol::Outcome;
use crate::publish::{Origin, ResultPublisher, Sink};
use crate::schedule::SLICE;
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
    History,
    /// It takes whatever events come.
    Events,
}

impl Shard {
    pub fn new(setup: Arc<Setup>, start: Start, origin: Origin, sink: Sink) -> Arc<Self> {
        let access = setup.settings.cluster.access;
        let mut engine = Engine::new(setup, access, Instant::now());
        engine.work_in_slices_of(SLICE);
        engine.set_date(Instant::now(), chrono::Utc::now());
        if matches!(start, Start::History) {
            engine.await_history();
        }
        let cluster = if let Start::Listing(cluster) = start { Some(*cluster) } else { None };
        // The client counts its requests, so the shard's metrics are the client's.
        let metrics = cluster.as_ref().map(|cluster| cluster.metrics.clone()).unwrap_or_default();
        reports::register_series(&metrics, engine.setup());
        let lead = Lead::default();
        Arc::new(Self {
            snapshot: Mutex::new(Arc::new(Snapshot::of(&engine))),
            gauges: PublishedGauges::new(&engine),
            engine: RwLock::new(engine),
            alarm: Alarm::default(),
            last_events: Mutex::default(),
            cluster,
            feed: Feed::default(),
            timeline: Timeline::default(),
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
        if let Some(until) = self.lead.until() {
            engine.renew_lead(until);
        }
        let was_announcing = engine.is_announcing();
        let Outputs { outcome, begins_announcement, mut results, requests, downloads, reports, diffs, work } =
            engine.step(input, Instant::now());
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
            reports::log(&self.metrics, report);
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
