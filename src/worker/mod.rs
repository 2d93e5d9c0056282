//! Wiring: one engine behind a lock, and the tasks that carry its outputs to the edges and bring the answers back.

mod backstage;
mod feed;
mod gauges;
mod leadership;
mod reload;
mod replica;
mod reports;
mod requests;
mod series;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub use feed::{Feed, Interest, MAX_BEHIND};
pub use leadership::hold_lease;
pub use reload::Reloader;
pub use replica::join_group;

use crate::archives;
use crate::cluster::Cluster;
use crate::config::Access;
use crate::engine::{Engine, Input, Outcome, Outputs, Setup};
use crate::intake::Intake;
use crate::kafka::Kafka;
use crate::object::{Cause, Download, Kinds};
use crate::results::Results;
use crate::telemetry::{Span, SpanKind, counters, observe_since};

/// How long a stop waits for writes in flight and for results. Kubernetes kills after 30 s by default.
const DRAIN: Duration = Duration::from_secs(10);

pub struct Worker {
    engine: RwLock<Engine>,
    /// A copy of the mirror's, so that reading an event does not wait for a step. It changes only within one.
    kinds: Mutex<Arc<Kinds>>,
    pub results: Arc<Results>,
    pub feed: Feed,
    pub cluster: Option<Cluster>,
    pub kafka: Option<Arc<Kafka>>,
    /// When the latest readable event arrived.
    last_event: Mutex<Option<Instant>>,
    /// When the clock task next ticks, and how to tell it of an earlier time.
    alarm: Mutex<Option<Instant>>,
    alarm_moved: Notify,
    /// Cancelled when the process begins to stop.
    draining: CancellationToken,
}

fn kinds_for_events(engine: &Engine) -> Arc<Kinds> {
    let (world, mut kinds) = (engine.world(), Kinds::clone(engine.world().mirror.kinds()));
    kinds.are_listed_at_first_hand = world.setup.config.cluster.access != Access::None;
    Arc::new(kinds)
}

impl Worker {
    pub fn new(
        setup: Arc<Setup>,
        results: Arc<Results>,
        cluster: Option<Cluster>,
        kafka: Option<Arc<Kafka>>,
    ) -> Arc<Self> {
        series::foresee_for(&setup);
        let access = setup.config.cluster.access;
        let mut engine = Engine::new(setup, access, Instant::now());
        if kafka.is_some() && cluster.is_none() {
            engine.await_history();
        }
        Arc::new(Self {
            kinds: Mutex::new(kinds_for_events(&engine)),
            engine: RwLock::new(engine),
            results,
            feed: Feed::default(),
            cluster,
            kafka,
            last_event: Mutex::new(None),
            alarm: Mutex::new(None),
            alarm_moved: Notify::new(),
            draining: CancellationToken::new(),
        })
    }

    /// A consistent view. No step runs while it is held.
    pub fn engine(&self) -> RwLockReadGuard<'_, Engine> {
        self.engine.read()
    }

    pub fn kinds(&self) -> Arc<Kinds> {
        self.kinds.lock().clone()
    }

    pub fn is_paused(&self) -> bool {
        self.engine().world().setup.config.cluster.paused
    }

    /// Folds in what one event said, and counts it.
    pub fn take(self: &Arc<Self>, Intake { observations, mut cause, faults }: Intake) {
        let arrived = Instant::now();
        let mut span = Span::start("process event", SpanKind::Consumer, cause.traceparent.as_deref());
        span.set("cloudevents.event_id", cause.id.as_deref());
        span.set("chandler.object", observations.first().and_then(|observation| observation.change.key()));
        (cause.arrived, cause.traceparent) = (Some(arrived), span.traceparent().or(cause.traceparent));
        let logged = tracing::enabled!(tracing::Level::DEBUG).then(|| cause.clone());

        let outcome =
            if observations.is_empty() { Outcome::Ignored } else { self.step(Input::Event(observations, cause)) };
        observe_since(&counters().event_seconds, Some(arrived));
        let outcome = if faults.is_empty() { outcome.into() } else { "malformed" };
        counters().events.with_label_values(&[outcome]).inc();
        span.set("chandler.outcome", Some(outcome));
        match faults.first() {
            Some(fault) => span.fail(fault),
            None => *self.last_event.lock() = Some(arrived),
        }
        if let Some(Cause { id, traceparent, .. }) = logged {
            tracing::debug!(outcome, causeid = id.as_deref(), traceparent = traceparent.as_deref(), "took an event");
        }
    }

    /// Makes sure that this process does not lead.
    fn follow(self: &Arc<Self>) {
        if self.engine().is_leading() {
            self.step(Input::Follow);
        }
    }

    pub fn step(self: &Arc<Self>, input: Input) -> Outcome {
        if let Input::Setup(setup) = &input {
            series::foresee_for(setup);
        }
        let mut engine = self.engine.write();
        if matches!(input, Input::Follow) {
            self.results.abandon();
        }
        let kinds = engine.world().mirror.kinds().clone();
        let Outputs { outcome, results, requests, downloads, reports, diffs } = engine.step(input, Instant::now());
        if !Arc::ptr_eq(&kinds, engine.world().mirror.kinds()) {
            *self.kinds.lock() = kinds_for_events(&engine);
        }
        // Under the lock, so that results and changes keep the order of their steps.
        self.results.push(results);
        self.feed.publish(&diffs);
        let (wake_at, mut alarm) = (engine.wake_at(), self.alarm.lock());
        if wake_at.is_some_and(|at| alarm.is_none_or(|set| at < set)) {
            *alarm = wake_at;
            self.alarm_moved.notify_one();
        }
        drop((alarm, engine));
        reports.into_iter().for_each(reports::log);
        requests.into_iter().for_each(|request| self.send(request));
        downloads.into_iter().for_each(|download| self.download(download));
        outcome
    }

    fn download(self: &Arc<Self>, download: Download) {
        let (worker, allowed) = (self.clone(), self.engine().world().setup.config.pipelines.archive_urls.clone());
        tokio::spawn(async move {
            let outcome = archives::fetch(&download, allowed).await;
            worker.step(Input::Downloaded(download, outcome));
        });
    }

    /// Ticks whenever the engine has asked to be woken, for ever.
    pub async fn keep_time(self: Arc<Self>) {
        loop {
            *self.alarm.lock() = None;
            self.step(Input::Tick);
            loop {
                let at = self.alarm.lock().unwrap_or_else(|| Instant::now() + Duration::from_mins(1));
                tokio::select! {
                    () = tokio::time::sleep_until(at.into()) => break,
                    () = self.alarm_moved.notified() => {}
                }
            }
        }
    }

    /// Lets writes in flight end and results go out. If nothing is then owed, records that for the next writer.
    pub async fn drain(self: &Arc<Self>) {
        self.draining.cancel();
        self.step(Input::Drain);
        let deadline = Instant::now() + DRAIN;
        while (self.engine().has_writes_in_flight() || self.results.pending() > 0) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let handover = {
            // With the engine held, no result can come between the check and the digests.
            let engine = self.engine();
            engine.handover(Instant::now()).filter(|_| self.results.is_clean() && !engine.has_writes_in_flight())
        };
        if self.results.pending() > 0 {
            tracing::warn!(results = self.results.pending(), "stopping with results undelivered");
        }
        if let (Some(state), Some(cluster)) = (handover, &self.cluster) {
            let saved = tokio::time::timeout(Duration::from_secs(3), cluster.save_state(&state)).await;
            if !matches!(saved, Ok(Ok(()))) {
                tracing::warn!("could not record a clean stop, so the next writer will announce everything again");
            }
        }
    }
}
