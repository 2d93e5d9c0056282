//! What is counted about the process as a whole, as it happens.

use std::sync::LazyLock;

use prometheus::{Histogram, IntCounterVec, IntGauge};

use super::{counter, histogram, registered};

const QUERY_TIMES: &[f64] = &[0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0];

pub struct ProcessMetrics {
    pub reloads: IntCounterVec,
    pub backstage_requests: IntCounterVec,
    pub dead_letters: IntCounterVec,
    pub kafka_errors: IntCounterVec,
    pub relay_events: IntCounterVec,
    pub relay_listings: IntCounterVec,
    pub relay_audit_batches: IntCounterVec,
    pub spans: IntCounterVec,
    pub queries: IntCounterVec,
    pub query_seconds: Histogram,
    pub subscriptions: IntGauge,
    pub subscriptions_dropped: IntCounterVec,
}

pub fn process_metrics() -> &'static ProcessMetrics {
    static METRICS: LazyLock<ProcessMetrics> = LazyLock::new(|| {
        let registry = prometheus::default_registry();
        let counter = |name, help, labels| counter(registry, name, help, labels);
        ProcessMetrics {
            reloads: counter("config_reloads", "Changes of the config file: `loaded` or `refused`.", &["outcome"]),
            backstage_requests: counter(
                "backstage_requests",
                "Calls to Backstage. The call is `components` or `refresh`, and the outcome `ok` or `failed`.",
                &["call", "outcome"],
            ),
            dead_letters: counter(
                "kafka_dead_letters",
                "Unreadable records, by what became of their dead letters: `sent`, `withheld` or `dropped`.",
                &["outcome"],
            ),
            kafka_errors: counter("kafka_errors", "Errors that the Kafka client reported.", &["code"]),
            relay_events: counter(
                "relay_events",
                "Events that the relay tried to publish, by outcome: `published`, `retried` or `refused`.",
                &["type", "outcome"],
            ),
            relay_listings: counter(
                "relay_listings",
                "Listings that the relay made, by reason: `start`, `periodic`, `gap`, `silence` or `overflow`.",
                &["kind", "reason"],
            ),
            relay_audit_batches: counter(
                "relay_audit_batches",
                "Calls of the audit webhook: `published`, `unpublished` or `malformed`.",
                &["outcome"],
            ),
            spans: counter("spans", "Spans sent to the OTLP collector: `exported` or `failed`.", &["outcome"]),
            queries: counter(
                "queries",
                "GraphQL requests, by how they ended: `ok`, `error`, `unauthenticated`, `refused` or `overloaded`.",
                &["outcome"],
            ),
            query_seconds: histogram(registry, "query_duration", "Time to answer a GraphQL request.", QUERY_TIMES),
            subscriptions: registered(
                registry,
                IntGauge::new("chandler_subscriptions", "Running GraphQL subscriptions."),
            ),
            subscriptions_dropped: counter(
                "subscriptions_dropped",
                "Subscriptions that the worker ended, by reason: `slow`, `forbidden` or `error`.",
                &["reason"],
            ),
        }
    });
    &METRICS
}
