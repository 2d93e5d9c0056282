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

fn manual() -> String {
    std::fs::read_to_string(in_repository("docs/monitoring.md")).unwrap()
}

/// As a Prometheus rule file.
fn rule_file() -> Value {
    documents(&component("alerts.yaml")).remove(0)["spec"].take()
}

fn rules() -> Vec<Value> {
    let file = rule_file();
    file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
}
