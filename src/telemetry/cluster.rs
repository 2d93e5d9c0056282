//! What is counted about one cluster, as it happens.

use prometheus::proto::MetricFamily;
use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, Registry};

use super::{counter, histogram, histogram_options, registered};

/// Buckets in seconds, from an idle worker's few milliseconds to a retry's two minutes.
const LATENCIES: &[f64] = &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];
const STEP_TIMES: &[f64] = &[1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0];

pub struct ClusterMetrics {
    registry: Registry,
    pub events: IntCounterVec,
    pub event_seconds: Histogram,
    pub repairs: IntCounterVec,
    pub results: IntCounterVec,
    pub result_seconds: Histogram,
    pub effects: IntCounterVec,
    pub effect_seconds: Histogram,
    pub api_requests: IntCounterVec,
    pub api_seconds: HistogramVec,
    pub webhook_throttles: IntCounter,
    pub work: IntCounter,
}

impl Default for ClusterMetrics {
    fn default() -> Self {
        let registry = Registry::new();
        let counter = |name, help, labels| counter(&registry, name, help, labels);
        let unlabelled = |name, help| counter(name, help, &[]).with_label_values::<&str>(&[]);
        let latency = |name, help| histogram(&registry, name, help, LATENCIES);
        let api_seconds =
            histogram_options("api_request_duration", "Time until the API server's answer begins.", LATENCIES);
        Self {
            events: counter(
                "events",
                "Events received: taken as `applied`, `stale`, `hint` or `ignored`, or refused as `malformed`, \
                 `too_large`, `overloaded` or `unauthorized`.",
                &["outcome"],
            ),
            event_seconds: histogram(&registry, "event_duration", "Time to fold in an event and plan.", STEP_TIMES),
            repairs: counter("resync_repairs", "Changes that a resync found and no event told of.", &["kind"]),
            results: counter(
                "results",
                "Result events, by outcome: `delivered`, `retried`, `coalesced`, `refused` or `dropped`.",
                &["type", "outcome"],
            ),
            result_seconds: latency("result_latency", "Time from an event's arrival to the delivery of its result."),
            effects: counter("effects", "Successful writes to targets.", &["planner", "effect"]),
            effect_seconds: latency(
                "effect_latency",
                "Time from an event's arrival at the worker to the answer to its write, with retries and holds. A \
                 write that a listing or a config caused is not counted.",
            ),
            api_requests: counter(
                "api_requests",
                "Requests to the API server. Code 0 is no answer.",
                &["verb", "code"],
            ),
            api_seconds: registered(&registry, HistogramVec::new(api_seconds, &["verb"])),
            webhook_throttles: unlabelled(
                "webhook_throttles",
                "Writes that an admission webhook has answered with 429.",
            ),
            work: unlabelled("work", "Units of work done to plan subjects, compare targets and describe entities."),
            registry,
        }
    }
}

impl ClusterMetrics {
    pub fn count_event(&self, outcome: &str) {
        self.events.with_label_values(&[outcome]).inc();
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }
}
