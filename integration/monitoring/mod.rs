//! `deploy/components/monitoring` against a real Prometheus, and spans against a collector.

mod alerts;
mod dashboard;
mod fleet;
mod prometheus;
mod traces;

use serde_json::Value;

use crate::support::*;

fn component(file: &str) -> String {
    std::fs::read_to_string(in_repository("deploy/components/monitoring").join(file)).unwrap()
}

/// The page is made from the source, so this is what shows that its generator misses nothing.
#[track_caller]
fn assert_manual_has_every_metric(scrape: &str) {
    let page = std::fs::read_to_string(in_repository("docs/metrics.md")).unwrap();
    for (name, ty) in scrape.lines().filter_map(|line| line.strip_prefix("# TYPE chandler_")?.split_once(' ')) {
        assert!(page.contains(&format!("| `chandler_{name}` | {ty} |")), "docs/metrics.md lacks the {ty} {name}");
    }
}

/// As a Prometheus rule file.
fn rule_file() -> Value {
    documents(&component("alerts.yaml")).remove(0)["spec"].take()
}

fn rules() -> Vec<Value> {
    let file = rule_file();
    file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
}
