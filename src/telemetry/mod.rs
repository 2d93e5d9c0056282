//! Logs, metrics and spans. No label holds a namespace or an object's name.
//!
//! `docs/metrics.md` is made from each metric's name, HELP text and labels, wherever it is registered.

mod cluster;
mod gauges;
mod process;
mod rate_limited_log;
mod spans;

use std::io::IsTerminal;
use std::time::Instant;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, Opts, Registry};
use tracing_subscriber::EnvFilter;

pub use cluster::ClusterMetrics;
pub use gauges::{Gauges, render};
pub use process::process_metrics;
pub use rate_limited_log::RateLimitedLog;
pub use spans::{Span, SpanKind, flush_spans};

/// Starts logging to stderr: as text for a terminal, as JSON for anything else. `RUST_LOG` sets the level.
/// Also starts the export of spans, if the environment asks for it.
pub fn start_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("chandler=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // Reporting that stderr is closed, on stderr, would panic.
    let logs = logs.log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logs.init()
    } else {
        logs.json().flatten_event(true).with_span_list(false).init()
    }
    spans::start();
}

/// Registers a metric and returns it.
/// Names and labels are constants, so a failure is a mistake in the code, and never comes from input.
fn registered<T: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<T>) -> T {
    let metric = metric.expect("a metric's name and labels are valid");
    registry.register(Box::new(metric.clone())).expect("a metric's name is used once");
    metric
}

fn counter(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    registered(registry, IntCounterVec::new(Opts::new(format!("chandler_{name}_total"), help), labels))
}

fn histogram(registry: &Registry, name: &str, help: &str, buckets: &[f64]) -> Histogram {
    registered(registry, Histogram::with_opts(histogram_options(name, help, buckets)))
}

fn histogram_options(name: &str, help: &str, buckets: &[f64]) -> HistogramOpts {
    HistogramOpts::new(format!("chandler_{name}_seconds"), help).buckets(buckets.to_vec())
}

/// Observes the time since `start`. What no event caused has no start, and is not observed.
pub fn observe_since(histogram: &Histogram, start: Option<Instant>) {
    if let Some(start) = start {
        histogram.observe(start.elapsed().as_secs_f64());
    }
}

/// Starts series at zero. Prometheus takes a series' first value for no increase, and would miss a rare event.
pub fn register_at_zero<'a, const N: usize>(counter: &IntCounterVec, series: impl IntoIterator<Item = [&'a str; N]>) {
    for labels in series {
        counter.with_label_values(&labels);
    }
}
