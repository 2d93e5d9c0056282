//! Logs and metrics. `docs/operations.md` lists the metrics. No label holds a namespace or an object's name.

use std::io::IsTerminal;
use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};
use tracing_subscriber::EnvFilter;

/// To stderr: as text for a terminal, as JSON for anything else. `RUST_LOG` sets the level.
pub fn start_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("chandler=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // Reporting that stderr is closed, on stderr, would panic.
    let logs = logs.log_internal_errors(false);
    if std::io::stderr().is_terminal() { logs.init() } else { logs.json().flatten_event(true).init() }
}

/// What is counted as it happens. What can be read off the engine is gathered at each scrape, in a [`Snapshot`].
pub struct Counters {
    pub events: IntCounterVec,
    pub event_seconds: Histogram,
    pub results: IntCounterVec,
    pub effects: IntCounterVec,
    pub api_requests: IntCounterVec,
    pub reloads: IntCounterVec,
    pub backstage_requests: IntCounterVec,
    pub dead_letters: IntCounterVec,
    pub kafka_errors: IntCounterVec,
    pub relay_events: IntCounterVec,
    pub relay_listings: IntCounterVec,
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
        let seconds = HistogramOpts::new("chandler_event_duration_seconds", "Time to fold in an event and plan.");
        let query_seconds = HistogramOpts::new("chandler_query_duration_seconds", "Time to answer a GraphQL request.");
        Counters {
            events: counter("events", "Events received, by what they amounted to.", &["outcome"]),
            event_seconds: registered(
                registry,
                Histogram::with_opts(seconds.buckets(vec![1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0])),
            ),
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
