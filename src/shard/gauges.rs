//! The gauges that describe a shard. Counting them takes the engine's lock, so a thread of its own does that and
//! publishes them, and a scrape reads only what is published.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use prometheus::proto::MetricFamily;
use tokio::sync::watch;

use super::Shard;
use super::events::LastEvents;
use crate::engine::{Backlog, Engine};
use crate::mirror::{Mirror, Trouble};
use crate::object::Kind;
use crate::protocol::Permission;
use crate::telemetry::Gauges;

/// How long a scrape waits for a new count. After that it gets the last one, because the engine is busy.
const COUNT_WITHIN: Duration = Duration::from_millis(500);

/// A hub reports on its clusters in another way, and leaves these empty.
#[derive(Default)]
pub struct PublishedGauges {
    latest: watch::Sender<Vec<MetricFamily>>,
    is_counting: AtomicBool,
}

impl PublishedGauges {
    pub fn new(engine: &Engine) -> Self {
        Self { latest: watch::Sender::new(measure(engine)), is_counting: AtomicBool::new(false) }
    }
}

impl Shard {
    /// All of the shard's metrics, for one scrape.
    pub async fn gather_metrics(self: &Arc<Self>) -> Vec<MetricFamily> {
        let mut published = self.gauges.latest.subscribe();
        if !self.gauges.is_counting.swap(true, Ordering::AcqRel) {
            let shard = self.clone();
            tokio::task::spawn_blocking(move || shard.publish_gauges());
        }
        let _ = tokio::time::timeout(COUNT_WITHIN, published.changed()).await;
        let of_engine = published.borrow().clone();
        [self.metrics.gather(), of_engine, self.measure_edges()].concat()
    }

    fn publish_gauges(&self) {
        let families = measure(&self.engine.read());
        // The flag goes first, so that a scrape that finds it set is sure to see a count published.
        self.gauges.is_counting.store(false, Ordering::Release);
        self.gauges.latest.send_replace(families);
    }

    fn measure_edges(&self) -> Vec<MetricFamily> {
        let gauges = Gauges::default();
        let LastEvents { readable, audit, watched_change } = *self.last_events.lock();
        for (name, help, arrived) in [
            (
                "last_event_timestamp_seconds",
                "When the latest readable event arrived. Absent before the first.",
                readable,
            ),
            (
                "last_audit_event_timestamp_seconds",
                "When an audit event last told of a write to a kind in use. Absent before the first.",
                audit,
            ),
            (
                "last_watched_change_timestamp_seconds",
                "When a watch's event last told of a change. Absent before the first.",
                watched_change,
            ),
        ] {
            let time = arrived.and_then(|at| (SystemTime::now() - at.elapsed()).duration_since(UNIX_EPOCH).ok());
            if let Some(time) = time {
                gauges.set(name, help, time.as_secs() as usize);
            }
        }
        gauges.set("results_pending", "Results that wait for the sink.", self.results.pending());
        gauges.set("paused", "1 while cluster.paused is set.", self.snapshot().settings().cluster.paused.into());
        gauges.gather()
    }
}

fn measure(engine: &Engine) -> Vec<MetricFamily> {
    let gauges = Gauges::default();
    measure_mirror(engine, &gauges);
    measure_plans(engine, &gauges);
    measure_writer(engine, &gauges);
    measure_backfill(engine, &gauges);
    measure_rollouts(engine, &gauges);
    gauges.gather()
}

fn measure_mirror(engine: &Engine, gauges: &Gauges) {
    let mirror = engine.world().mirror;
    gauges.set("mirror_complete", "1 once every kind that is read has been listed.", engine.is_complete().into());
    let counts = mirror.kinds().iter().map(|spec| ([spec.group_resource()], mirror.count(&spec.kind)));
    gauges.set_each("mirror_objects", "Objects in the mirror.", ["kind"], counts);
    let states =
        mirror.kinds().iter().map(|spec| ([spec.group_resource(), state_of(mirror, &spec.kind).to_owned()], 1));
    gauges.set_each(
        "kind_state",
        "1 for how each kind's latest listing ended: `listed`, `unlisted`, `dormant`, `forbidden` or `failed`.",
        ["kind", "state"],
        states,
    );
}

fn state_of(mirror: &Mirror, kind: &Kind) -> &'static str {
    match mirror.trouble(kind) {
        Some(Trouble::Dormant) => "dormant",
        Some(Trouble::Forbidden) => "forbidden",
        Some(Trouble::Failed) => "failed",
        None if mirror.is_listed(kind) => "listed",
        None => "unlisted",
    }
}

fn measure_plans(engine: &Engine, gauges: &Gauges) {
    gauges.set("targets", "Targets that are claimed.", engine.world().plans.winners().count());
    gauges.set(
        "work_postponed",
        "Subjects, targets and entities that a large change has left to wait for a slice of work.",
        engine.postponed_count(),
    );
    gauges.set("catalog_entities", "Entities in the catalog.", engine.catalog().iter().len());
    let invalid = engine.setup().invalid_rule_objects().count();
    gauges.set("rule_objects_invalid", "Rule objects that cannot be used, and so hold their targets.", invalid);
    let mut all = Vec::new();
    let mut urgent = Vec::new();
    for ((planner, reason), count) in engine.verdict_counts() {
        let series = ([planner.to_owned(), reason.to_string()], count);
        if reason.needs_attention() {
            urgent.push(series.clone());
        }
        all.push(series);
    }
    let labels = ["planner", "reason"];
    gauges.set_each("verdicts", "Subjects and targets, by their verdict.", labels, all);
    gauges.set_each("attention_needed", "Subjects and targets whose verdict asks somebody to act.", labels, urgent);
}

fn measure_writer(engine: &Engine, gauges: &Gauges) {
    let is_writer = engine.is_writer(Instant::now());
    gauges.set("writer", "1 while this process announces results and, with write access, writes.", is_writer.into());
    let Backlog { due, failing, failing_for_teams } = engine.backlog_parts();
    gauges.set(
        "effects_pending",
        "Targets that are not yet as they should be: due, failing, held or put off. It includes `work_postponed`.",
        engine.backlog(),
    );
    gauges.set("effects_due", "Pending targets that wait only for their turn or for an answer.", due);
    gauges.set("effects_failing", "Pending targets whose latest attempt failed.", failing);
    gauges.set("effects_failing_for_teams", "Failing targets that a team has to put right.", failing_for_teams);
    let held = engine.held_batches().into_iter().map(|batch| ([batch.planner.to_string()], batch.targets));
    gauges.set_each("deletions_held", "Deletions that the brake holds.", ["planner"], held);
    let missing = engine.missing_permissions();
    let series = |missing: &Permission| ([missing.verb.clone(), missing.resource.clone()], 1);
    let help = "1 for each permission that the API server has refused.";
    gauges.set_each("permission_missing", help, ["verb", "resource"], missing.iter().map(series));
    let delegated = missing.iter().filter(|missing| engine.setup().is_delegated(missing));
    let help = "1 for each refused permission that each team grants in its own namespace.";
    gauges.set_each("permission_missing_for_teams", help, ["verb", "resource"], delegated.map(series));
}

fn measure_backfill(engine: &Engine, gauges: &Gauges) {
    let now = Instant::now();
    let (written, remaining) = engine.backfill(now).map_or((0, 0), |progress| (progress.written, progress.remaining));
    gauges.set("backfill_written", "Writes so far of the backfill that is under way, or 0.", written);
    gauges.set("backfill_remaining", "Targets that the backfill under way has yet to write, or 0.", remaining);
    gauges.set(
        "write_rate_limit",
        "Writes a second that the writer allows itself: `cluster.writesPerSecond`, or less after a 429.",
        engine.write_rate_limit(now).map_or(0, |limit| limit.ceil() as usize),
    );
}

fn measure_rollouts(engine: &Engine, gauges: &Gauges) {
    let rollouts = engine.rollouts(Instant::now());
    let states = rollouts.iter().map(|rollout| ([rollout.name.clone(), <&str>::from(&rollout.step).to_owned()], 1));
    gauges.set_each(
        "rollout_state",
        "1 for where each rollout stands: `starting`, `writing`, `soaking`, `awaiting_approval`, `paused`, `failed` \
         or `complete`.",
        ["planner", "state"],
        states,
    );
    let waves = rollouts.iter().map(|rollout| ([rollout.name.clone()], rollout.waves_begun));
    gauges.set_each("rollout_wave", "How many waves of each rollout have begun.", ["planner"], waves);
}
