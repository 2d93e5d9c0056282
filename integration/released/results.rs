//! The results of a worker without write access, as it prints them. `writing` has those with write access.

use std::path::Path;

use serde_json::json;

use super::comparison::assert_as_recorded;
use super::current_build;
use super::events::TRACEPARENT;
use super::files::{self, Observed};
use crate::support::*;

pub fn observe(binary: &Path) -> Vec<Observed> {
    let worker = Chandler::at(binary, &["serve", "--replay", "cluster.yaml"])
        .file("cluster.yaml", files::read("inputs/demo/cluster.yaml"))
        .env("K_CE_OVERRIDES", r#"{"extensions": {"site": "eu"}}"#)
        .start();
    until("the replay has ended", || worker.get("/catalog-info.yaml").0 == 200);
    worker.settles();
    let replayed = worker.results().len();

    let mut events = documents(&files::read("inputs/demo/events.yaml").replace("$NOW", "2026-01-01T00:00:00Z"));
    let mut deletion = events.last().unwrap().clone();
    deletion["id"] = json!("deletion");
    deletion["type"] = json!("dev.knative.apiserver.resource.delete");
    deletion["data"]["metadata"]["resourceVersion"] = json!("105");
    deletion["traceparent"] = json!(TRACEPARENT);
    events.push(deletion);
    for event in &events {
        worker.send(event);
        worker.settles();
    }
    until("the last result is out", || {
        worker.results().iter().any(|result| result["type"] == "dev.chandler.catalog.removed")
    });
    vec![Observed::objects("results/without-write-access.jsonl", worker.results().split_off(replayed))]
}

#[test]
fn without_write_access_the_released_results_are_still_announced() {
    assert_as_recorded(&observe(current_build()));
}
