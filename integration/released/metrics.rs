//! The metrics: each metric's type, its labels, and those labels' values that are a fixed set.
//!
//! Those that need a cluster or Kafka are scraped in `writing` and `kafka`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::comparison::assert_as_recorded;
use super::current_build;
use super::files::Observed;
use crate::support::*;

/// Alerts select by the values of these labels. The values of the others depend on timing or on the config.
const FIXED_LABELS: [&str; 4] = ["outcome", "effect", "type", "call"];

/// A worker without a cluster that has had an event and a query, asked Backstage, and exported a span.
pub fn observe(binary: &Path) -> Vec<Observed> {
    let (backstage, _backstage) = serve(axum::Router::new().fallback(async || r#"{"items": []}"#));
    let (collector, _collector) = serve(axum::Router::new().fallback(async || ""));
    let worker = Chandler::at(binary, &["serve"])
        .config(&json!({"catalog": {"backstage": {"url": backstage}}}).to_string())
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector)
        .env("OTEL_BSP_SCHEDULE_DELAY", "100")
        .start();
    worker.send(&watch_event("add", &made_up_namespace("shop", "1", "enabled")));
    let query = http().post(format!("{}/graphql", worker.url)).json(&json!({"query": "{ __typename }"}));
    assert_eq!(query.send().unwrap().status(), 200);
    await_series(&worker, &["backstage_requests_total", "queries_total", "spans_total", "verdicts"]);
    vec![Observed::facts("metrics/worker.txt", scrape(&worker))]
}

/// Facts such as `chandler_events_total counter` and `chandler_events_total{outcome=stale}`.
pub fn scrape(server: &Server) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    for line in server.get("/metrics").1.lines() {
        if let Some((name, ty)) = line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) {
            facts.insert(format!("{name} {ty}"));
        } else if !line.starts_with('#')
            && let Some((name, rest)) = line.split_once('{')
            && let Some((labels, _)) = rest.rsplit_once("\"}")
        {
            for (label, value) in labels.split("\",").map(|pair| pair.split_once("=\"").unwrap()) {
                if FIXED_LABELS.contains(&label) {
                    facts.insert(format!("{name}{{{label}={value}}}"));
                } else {
                    facts.insert(format!("{name}{{{label}}}"));
                }
            }
        }
    }
    facts
}

/// Waits until each of these series, named as for [`Server::metric`], is above zero.
#[track_caller]
pub fn await_series(server: &Server, series: &[&str]) {
    for series in series {
        until(&format!("chandler_{series} is above zero"), || server.metric(series) > 0);
    }
}

#[test]
fn a_worker_without_a_cluster_still_has_the_released_metrics() {
    assert_as_recorded(&observe(current_build()));
}
