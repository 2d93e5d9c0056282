//! A first install with write access: what it stores in the cluster, what it announces, and its metrics.

use std::path::Path;

use serde_json::{Value, json};

use super::comparison::assert_as_recorded;
use super::events::{audit_event, event};
use super::fields::{mark, text};
use super::files::{self, Observed};
use super::installation::{Installation, LEASE, SOURCE_SECRET, STATE, await_settled};
use super::{current_build, digests, metrics};
use crate::support::*;

/// How many targets the planners claim, once the Broker in `shop` has an address.
const TARGETS: usize = 29;

pub fn observe(binary: &Path) -> Vec<Observed> {
    let installation = Installation::start(binary);
    let mut observed = install(&installation);
    observed.extend(change_things(&installation));
    observed
}

/// Lets a worker write every target and stop. Then lets another hold a batch of deletions.
fn install(installation: &Installation) -> Vec<Observed> {
    let mut worker = installation.worker(&installation.config);
    await_settled(&worker, TARGETS - 1);
    let status = json!({"status": {"address": {"url": "http://broker.example.com/shop/default"}}});
    let broker =
        installation.bed.cluster.patch(&format!("{}/status?fieldManager=knative", broker_path("shop")), &status);
    worker.send(&event("address", "update", &broker));
    await_settled(&worker, TARGETS);
    let held_lease = installation.get(LEASE);
    worker.stop();
    let free_lease = installation.get(LEASE);
    let state = installation.get(STATE);
    let targets = installation.targets();
    assert_eq!(targets.len(), TARGETS);
    let results = installation.bed.sink.take();
    for id in targets.iter().map(digests::result_id) {
        assert!(results.iter().any(|result| result["id"] == id), "no result has the id {id}");
    }

    let mut worker = installation.worker(&installation.config_without_teams(1));
    until("the brake is on record", || installation.get(STATE)["data"]["braked"] == "team\n");
    metrics::await_series(&worker, &["deletions_held"]);
    let batch = json!({"digest": logged_batch(&worker)});
    let braked_metrics = metrics::scrape(&worker).into_iter().filter(|fact| fact.contains("deletions_held")).collect();
    worker.stop();

    let source = installation.get(SOURCE_SECRET);
    digests::assert_stored_digests(&targets, &source, &state, &batch);
    vec![
        Observed::objects("cluster/targets.jsonl", targets),
        Observed::object("cluster/source-secret.json", source),
        Observed::object("cluster/state.json", state),
        Observed::object("cluster/state-braked.json", installation.get(STATE)),
        Observed::object("cluster/held-batch.json", batch),
        Observed::object("cluster/lease-held.json", held_lease),
        Observed::object("cluster/lease-free.json", free_lease),
        Observed::objects("results/first-install.jsonl", sorted_effects(results)),
        Observed::facts("metrics/braked.txt", braked_metrics),
    ]
}

/// The digest that the log tells the operator to approve.
pub fn logged_batch(worker: &Server) -> String {
    let line = worker.logs("batch-");
    line[line.find("batch-").unwrap()..][.."batch-".len() + 24].to_owned()
}

/// The results about targets. Which entities a first install announces depends on the order of its writes.
fn sorted_effects(mut results: Vec<Value>) -> Vec<Value> {
    results.retain(|result| text(result, "/type").starts_with("dev.chandler.effect."));
    results.sort_by_key(|result| text(result, "/subject").to_owned());
    results
}

/// Causes each effect but create and adopt, which the install had, a failure, and a change to the catalog.
fn change_things(installation: &Installation) -> Vec<Observed> {
    let Bed { cluster, proxy, sink } = &installation.bed;
    let worker = installation.worker(&installation.config);
    await_settled(&worker, TARGETS);
    sink.take();
    let before = installation.targets();
    let mut results = Vec::new();
    let mut send = |event: Value, expected: &[(&str, &str)]| {
        worker.send(&event);
        for (ty, subject) in expected {
            let result = found(&format!("{subject} is announced as {ty}"), || {
                sink.of_type(ty).into_iter().find(|result| result["subject"] == *subject)
            });
            results.push(result);
        }
        sink.take();
    };

    let shop = cluster.patch("/api/v1/namespaces/shop", &json!({"metadata": {"annotations": {"pods": "30"}}}));
    send(audit_event("update", &shop), &[("applied", "ResourceQuota/shop/default")]);

    let edited = cluster.patch("/api/v1/namespaces/shop/configmaps/settings", &json!({"data": {"region": "us"}}));
    send(event("repair", "update", &edited), &[("applied", "ConfigMap/shop/settings")]);

    let unmanaged = json!({"metadata": {"annotations": {"chandler.dev/unmanaged": "true"}}});
    let taken_over = cluster.patch("/api/v1/namespaces/shop/configmaps/wanted-twice", &unmanaged);
    send(event("disown", "update", &taken_over), &[("released", "ConfigMap/shop/wanted-twice")]);

    let books = cluster.patch("/api/v1/namespaces/books", &json!({"metadata": {"labels": {"tier": null}}}));
    let released = [("released", "ResourceQuota/books/default"), ("released", "ConfigMap/books/ledger")];
    send(event("release", "update", &books), &released);

    let path = "/apis/eventing.knative.dev/v1beta2/namespaces/shop/eventtypes/ordered";
    let event_type = cluster.patch(path, &json!({"spec": {"description": "Somebody has ordered."}}));
    send(event("describe", "update", &event_type), &[("updated", "api:shop/eu_ordered")]);
    cluster.delete(path);
    let mut deleted = event_type;
    deleted["metadata"]["resourceVersion"] =
        installation.get(path.trim_end_matches("/ordered"))["metadata"]["resourceVersion"].take();
    send(event("remove", "delete", &deleted), &[("removed", "api:shop/eu_ordered")]);

    proxy.inject(|request| {
        let message = r#"User "chandler" cannot patch resource "brokers" in API group "eventing.knative.dev""#;
        let status = json!({"kind": "Status", "reason": "Forbidden", "message": message, "code": 403});
        let is_refused = is_write_to(request, "/refused/brokers");
        is_refused.then_some(Fault::Answer(403, status))
    });
    let refused = installation.bed.namespace("refused", "enabled");
    send(event("fail", "add", &refused), &[("failed", "Broker.eventing.knative.dev/refused/default")]);

    assert_ids_count_one_more_write(&results, &before);
    metrics::await_series(&worker, &["permission_missing", "attention_needed"]);
    vec![
        Observed::objects("results/changes.jsonl", results),
        Observed::facts("metrics/writer.txt", metrics::scrape(&worker)),
    ]
}

/// A release counts as a write too.
fn assert_ids_count_one_more_write(results: &[Value], targets_before: &[Value]) {
    for target in targets_before {
        if let Some(result) = results.iter().find(|result| result["subject"] == mark(target, "target")) {
            let writes: u64 = mark(target, "writes").parse().unwrap();
            assert_eq!(result["id"], format!("{}-{}", text(target, "/metadata/uid"), writes + 1));
        }
    }
}

#[test]
fn a_first_install_stores_announces_and_measures_what_the_release_did() {
    assert_eq!(files::read_objects("cluster/targets.jsonl").len(), TARGETS);
    assert_as_recorded(&observe(current_build()));
}
