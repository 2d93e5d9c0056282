//! The gauges that are read off the engine at each scrape.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Worker;
use crate::engine::Backlog;
use crate::mirror::Trouble;
use crate::telemetry::Snapshot;

impl Worker {
    pub fn measure(&self, snapshot: &Snapshot) {
        if let Some(kafka) = &self.kafka {
            snapshot.gauge("kafka_lag", "Records in the topic that are not yet in the mirror.", kafka.lag());
        }
        let last_event = *self.last_event.lock();
        let since_epoch = |at: std::time::Instant| (SystemTime::now() - at.elapsed()).duration_since(UNIX_EPOCH).ok();
        if let Some(time) = last_event.and_then(since_epoch) {
            let help = "When the latest readable event arrived.";
            snapshot.gauge("last_event_timestamp_seconds", help, time.as_secs() as usize);
        }
        let engine = self.engine();
        let (world, flag) = (engine.world(), usize::from);
        let kinds = || world.mirror.kinds().iter().map(|spec| (spec.group_resource(), &spec.kind));
        let state = |kind| match world.mirror.trouble(kind) {
            Some(Trouble::Dormant) => "dormant",
            Some(Trouble::Forbidden) => "forbidden",
            Some(Trouble::Failed) => "failed",
            None if world.mirror.is_listed(kind) => "listed",
            None => "unlisted",
        };
        snapshot.gauge(
            "mirror_complete",
            "1 once every kind that is read has been listed.",
            flag(engine.is_complete()),
        );
        snapshot.gauges(
            "mirror_objects",
            "Objects in the mirror.",
            ["kind"],
            kinds().map(|(name, kind)| ([name], world.mirror.count(kind))),
        );
        snapshot.gauges(
            "kind_state",
            "1 for how each kind's latest listing ended.",
            ["kind", "state"],
            kinds().map(|(name, kind)| ([name, state(kind).to_owned()], 1)),
        );
        snapshot.gauge("targets", "Targets that are claimed.", world.plans.winners().count());
        let counts = engine.verdict_counts();
        let verdicts = |only_urgent: bool| {
            let counts = counts.iter().filter(move |((_, reason), _)| !only_urgent || reason.needs_attention());
            counts.map(|((planner, reason), count)| ([(*planner).to_owned(), reason.to_string()], *count))
        };
        snapshot.gauges("verdicts", "Subjects and targets, by their verdict.", ["planner", "reason"], verdicts(false));
        snapshot.gauges(
            "attention_needed",
            "Subjects and targets whose verdict asks somebody to act.",
            ["planner", "reason"],
            verdicts(true),
        );
        snapshot.gauge("catalog_entities", "Entities in the catalog.", engine.catalog().iter().len());
        snapshot.gauge("results_pending", "Results that wait for the sink.", self.results.pending());
        snapshot.gauge("effects_pending", "Targets that wait for a write or a retry.", engine.backlog());
        let Backlog { due, failing } = engine.backlog_parts();
        snapshot.gauge("effects_due", "Pending targets that wait only for their turn or for an answer.", due);
        snapshot.gauge("effects_failing", "Pending targets whose latest attempt failed.", failing);
        snapshot.gauge(
            "writer",
            "1 while this process announces results and, with write access, writes.",
            flag(engine.is_writer(std::time::Instant::now())),
        );
        snapshot.gauge("paused", "1 while cluster.paused is set.", flag(world.setup.config.cluster.paused));
        snapshot.gauges(
            "deletions_held",
            "Deletions that the brake holds.",
            ["planner"],
            engine.held_batches().into_iter().map(|batch| ([batch.planner.to_string()], batch.targets)),
        );
        snapshot.gauges(
            "permission_missing",
            "1 for each permission that the API server has refused.",
            ["verb", "resource"],
            engine.missing_permissions().into_iter().map(|permission| ([permission.verb, permission.resource], 1)),
        );
    }
}
