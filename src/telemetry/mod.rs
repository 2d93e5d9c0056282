//! Logs, metrics and spans, which `docs/monitoring.md` lists. No label holds a namespace or an object's name.

mod spans;

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::Instant;

use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};
use tracing_subscriber::EnvFilter;

pub use spans::{Span, SpanKind, flush_spans};

/// From an idle worker's few milliseconds to a retry's two minutes.
const LATENCIES: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

/// To stderr: as text for a terminal, as JSON for anything else. `RUST_LOG` sets the level.
/// Also starts the export of spans, if the environment asks for it.
pub fn start_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("chandler=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // Reporting that stderr is closed, on stderr, would panic.
    let logs = logs.log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).init()
    }
    spans::start();
}

/// What is counted as it happens. What can be read off the engine is gathered at each scrape, in a [`Snapshot`].
pub struct Counters {
    pub events: IntCounterVec,
    pub event_seconds: Histogram,
    pub repairs: IntCounterVec,
    pub results: IntCounterVec,
    pub result_seconds: Histogram,
    pub effects: IntCounterVec,
    pub effect_seconds: Histogram,
    pub api_requests: IntCounterVec,
    pub api_seconds: HistogramVec,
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

/// Names and labels are constants, so a failure is a mistake in this file, and any test finds it.
fn registered<T: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<T>) -> T {
    let metric = metric.expect("a metric's name and labels are valid");
    registry.register(Box::new(metric.clone())).expect("a metric's name is used once");
    metric
}

pub fn counters() -> &'static Counters {
    static COUNTERS: LazyLock<Counters> = LazyLock::new(|| {
        let registry = prometheus::default_registry();
        let counter = |name: &str, help: &str, labels: &[&str]| {
            registered(registry, IntCounterVec::new(Opts::new(format!("chandler_{name}_total"), help), labels))
        };
        let latency = |name: &str, help: &str| {
            HistogramOpts::new(format!("chandler_{name}_seconds"), help).buckets(LATENCIES.to_vec())
        };
        let effect_seconds = latency("effect_latency", "Time from an event's arrival to a write that it caused.");
        let result_seconds = latency("result_latency", "Time from an event's arrival to the delivery of its result.");
        let api_seconds = latency("api_request_duration", "Time until the API server's answer begins.");
        let seconds = HistogramOpts::new("chandler_event_duration_seconds", "Time to fold in an event and plan.");
        let query_seconds = HistogramOpts::new("chandler_query_duration_seconds", "Time to answer a GraphQL request.");
        Counters {
            events: counter("events", "Events received, by what they amounted to.", &["outcome"]),
            event_seconds: registered(
                registry,
                Histogram::with_opts(seconds.buckets(vec![1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0])),
            ),
            repairs: counter("resync_repairs", "Changes that a resync found and no event told of.", &["kind"]),
            result_seconds: registered(registry, Histogram::with_opts(result_seconds)),
            effect_seconds: registered(registry, Histogram::with_opts(effect_seconds)),
            api_seconds: registered(registry, HistogramVec::new(api_seconds, &["verb"])),
            results: counter("results", "Result events, by what became of them.", &["type", "outcome"]),
            effects: counter("effects", "Successful writes to targets.", &["planner", "effect"]),
            api_requests: counter(
                "api_requests",
                "Requests to the API server. Code 0 is no answer.",
                &["verb", "code"],
            ),
            reloads: counter("config_reloads", "Changes of the config file.", &["outcome"]),
            backstage_requests: counter("backstage_requests", "Calls to Backstage.", &["call", "outcome"]),
            dead_letters: counter("kafka_dead_letters", "Unreadable records, by what became of them.", &["outcome"]),
            kafka_errors: counter("kafka_errors", "Errors that the Kafka client reported.", &["code"]),
            relay_events: counter("relay_events", "Events that the relay tried to publish.", &["type", "outcome"]),
            relay_listings: counter("relay_listings", "Listings that the relay made, by why.", &["kind", "reason"]),
            relay_audit_batches: counter("relay_audit_batches", "Calls of the audit webhook.", &["outcome"]),
            spans: counter("spans", "Spans sent to the OTLP collector.", &["outcome"]),
            queries: counter("queries", "GraphQL requests, by how they ended.", &["outcome"]),
            query_seconds: registered(
                registry,
                Histogram::with_opts(query_seconds.buckets(vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0])),
            ),
            subscriptions: registered(registry, IntGauge::new("chandler_subscriptions", "Running subscriptions.")),
            subscriptions_dropped: counter(
                "subscriptions_dropped",
                "Subscriptions that the worker ended.",
                &["reason"],
            ),
        }
    });
    &COUNTERS
}

/// What no event caused has no start, and is not observed.
pub fn observe_since(histogram: &Histogram, start: Option<Instant>) {
    if let Some(start) = start {
        histogram.observe(start.elapsed().as_secs_f64());
    }
}

/// Starts series at zero. Prometheus takes a series' first value for no increase, and would miss a rare event.
pub fn foresee<'a, const N: usize>(counter: &IntCounterVec, series: impl IntoIterator<Item = [&'a str; N]>) {
    series.into_iter().for_each(|labels| _ = counter.with_label_values(&labels));
}

/// The gauges of one scrape. A series that is not set is absent, so none outlives its cause.
#[derive(Default)]
pub struct Snapshot(Registry);

impl Snapshot {
    pub fn gauge(&self, name: &str, help: &str, value: usize) {
        self.gauges(name, help, [], [([], value)]);
    }

    pub fn gauges<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([String; N], usize)>,
    ) {
        let gauges = registered(&self.0, IntGaugeVec::new(Opts::new(format!("chandler_{name}"), help), &labels));
        for (values, value) in series {
            gauges.with_label_values(&values).set(i64::try_from(value).unwrap_or(i64::MAX));
        }
    }

    /// With the counters, in Prometheus's text format.
    pub fn render(self) -> String {
        self.gauges("build_info", "The running version.", ["version"], [([env!("CARGO_PKG_VERSION").to_owned()], 1)]);
        let families = [prometheus::gather(), self.0.gather()].concat();
        TextEncoder::new().encode_to_string(&families).unwrap_or_default()
    }
}
