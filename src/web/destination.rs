//! Where a request's events go: into a worker's mirror or its topic, or into the topic of one member of a fleet.

use std::sync::Arc;

use crate::fleet::Standalone;
use crate::intake::http::Mode;
use crate::intake::{Intake, Listings, MAX_EVENT_BYTES};
use crate::kafka::Kafka;
use crate::object::Kinds;
use crate::telemetry::ClusterMetrics;

#[derive(Clone)]
pub enum Destination {
    Worker(Arc<Standalone>),
    Member { kafka: Arc<Kafka>, topic: String, kinds: Arc<Kinds>, listings: Listings, metrics: Arc<ClusterMetrics> },
}

impl Destination {
    pub fn metrics(&self) -> &ClusterMetrics {
        match self {
            Self::Worker(worker) => &worker.shard().metrics,
            Self::Member { metrics, .. } => metrics,
        }
    }

    /// A member shares the listener with all others, so its batch may be only as large as one event.
    pub fn max_bytes(&self, mode: Mode) -> usize {
        if let Self::Worker(_) = self { mode.max_bytes() } else { MAX_EVENT_BYTES }
    }

    /// What is of interest now.
    pub fn kinds_and_listings(&self) -> (Arc<Kinds>, Listings) {
        match self {
            Self::Worker(worker) => {
                let snapshot = worker.shard().snapshot();
                (snapshot.kinds.clone(), snapshot.listings())
            }
            Self::Member { kinds, listings, .. } => (kinds.clone(), *listings),
        }
    }

    /// None if events go straight into the mirror.
    pub fn topic(&self) -> Option<(&Kafka, &str)> {
        match self {
            Self::Worker(worker) => worker.kafka.as_deref().map(|kafka| (kafka, kafka.config.topic.0.as_str())),
            Self::Member { kafka, topic, .. } => Some((kafka, topic)),
        }
    }

    /// For an event that goes into no topic. If there is one, nothing in the event is of interest.
    pub fn take(&self, intake: Intake) {
        match self {
            Self::Worker(worker) => worker.shard().take(intake),
            Self::Member { metrics, .. } => {
                metrics.count_event(if intake.faults.is_empty() { "ignored" } else { "malformed" })
            }
        }
    }

    pub fn is_superseded(&self) -> bool {
        matches!(self, Self::Worker(worker) if worker.is_superseded())
    }
}
