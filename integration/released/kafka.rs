//! The records that a worker and a relay write to Kafka, and their metrics while they do.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::comparison::assert_as_recorded;
use super::events::{audit_event, audit_record, event};
use super::files::{self, Observed};
use super::{current_build, digests, metrics, routes};
use crate::support::*;

/// It has one partition, so that the records have one order.
const TOPIC: &str = "events";

/// Newer than anything in the test's cluster, so that the relay's listings do not remove what is made up.
const LATE_VERSION: &str = "900000";

/// The release's relay serves these metrics of the worker too, always at zero. A later relay need not.
const UNUSED_BY_RELAY: [&str; 5] = [
    "chandler_effect_latency",
    "chandler_event_duration",
    "chandler_query_duration",
    "chandler_result_latency",
    "chandler_subscriptions",
];

fn config(kafka: &Kafka) -> Value {
    json!({
        "kafka": {"brokers": kafka.address, "topic": TOPIC, "resultsTopic": "results", "deadLetterTopic": "dead"},
        "exports": {"enabled": false},
        "catalog": {"enabled": false},
        "query": {"kinds": ["secrets/v1"]},
    })
}

pub fn observe(binary: &Path) -> Vec<Observed> {
    let kafka = Kafka::start();
    let config = config(&kafka).to_string();
    let worker = Chandler::at(binary, &["serve"]).config(&config).start();
    // The missing topic is the error that this metric needs.
    metrics::await_series(&worker, &["kafka_errors_total"]);
    kafka.create_topic(TOPIC, 1);
    // What a worker reads before it is elected is announced without its cause.
    worker.settles();

    let mut observed = relay_a_cluster(binary, &kafka);
    post_events(&worker);
    let events = records(&kafka, TOPIC);
    digests::assert_relayed_ids(&events);
    await_read(&worker, events.len());
    observed.push(Observed::objects("kafka/events.jsonl", events));
    observed.push(Observed::object("kafka/mirror.json", worker.mirror()));
    observed.push(Observed::objects("kafka/results.jsonl", latest_planned(&kafka)));
    observed.push(Observed::objects("kafka/dead-letters.jsonl", dead_letters(&kafka)));
    metrics::await_series(&worker, &["kafka_dead_letters_total"]);
    let mut facts = metrics::scrape(&worker);
    facts.retain(|fact| fact.starts_with("chandler_kafka_"));
    observed.push(Observed::facts("metrics/kafka.txt", facts));
    observed
}

/// Has a relay publish listings, each sort of change, a hint and an audit event.
fn relay_a_cluster(binary: &Path, kafka: &Kafka) -> Vec<Observed> {
    let cluster = Cluster::start_empty();
    cluster.install_stand_in("eventing.knative.dev", "v1", "Broker");
    let config = config(kafka).to_string();
    let token = cluster.grant(&Chandler::at(binary, &["manifests", "rbac", "--relay"]).config(&config).run().ok());
    let object = |kind: &str, name: &str, labels: Value, content: Value| {
        let mut object = content;
        object["apiVersion"] = json!("v1");
        object["kind"] = json!(kind);
        object["metadata"] = json!({"name": name, "labels": labels});
        if kind != "Namespace" {
            object["metadata"]["namespace"] = json!("listed");
        }
        cluster.apply(&object)
    };
    let ours = || json!({"chandler.dev/instance": "default"});
    let too_large = || json!({"data": {"text": "x".repeat(600_000)}});
    let secret = || json!({"stringData": {"password": "made-up-password"}});
    object("Namespace", "listed", json!({INJECTION: "enabled"}), json!({}));
    object("ConfigMap", "listed", ours(), json!({"data": {"a": "b"}}));
    object("ConfigMap", "listed-large", ours(), too_large());
    object("Secret", "listed", json!({}), secret());

    let mut relay = Chandler::at(binary, &["relay"])
        .config(&config)
        .env("KUBECONFIG", cluster.kubeconfig(&cluster.url, &token))
        .start();
    until("the relay has listed", || relay.get("/readyz").0 == 200);
    object("Namespace", "watched", json!({}), json!({}));
    object("Namespace", "watched", json!({INJECTION: "enabled"}), json!({}));
    object("ConfigMap", "watched-large", ours(), too_large());
    cluster.delete(&Cluster::path_of(&object("Secret", "watched", json!({}), secret())));
    let published = |ty: &str| format!("relay_events_total{{outcome=\"published\",type=\"dev.knative.apiserver.{ty}\"");
    for ty in ["resource.update", "resource.delete", "ref.add"] {
        metrics::await_series(&relay, &[&published(ty)]);
    }

    let audited = audit_record(&made_up_namespace("audited", LATE_VERSION, "enabled"));
    let batch = json!({"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": [audited]});
    let mut facts = routes::probes(&relay);
    facts.insert(routes::post(&relay, "/audit", "application/json", &batch.to_string()));
    let mut scraped = metrics::scrape(&relay);
    scraped.retain(|fact| !UNUSED_BY_RELAY.iter().any(|name| fact.starts_with(name)));
    relay.stop();
    vec![Observed::facts("routes/relay.txt", facts), Observed::facts("metrics/relay.txt", scraped)]
}

/// In structured and in binary mode, with a Secret and an audit event among them.
fn post_events(worker: &Server) {
    until("the worker has found the topic", || worker.metric("events_total") > 0);
    let namespace = |name: &str| made_up_namespace(name, LATE_VERSION, "enabled");
    let mut keyed = event("structured", "add", &namespace("structured"));
    keyed["partitionkey"] = json!("a-key");
    worker.send(&keyed);
    let headers = [
        ("content-type", "application/json"),
        ("ce-specversion", "1.0"),
        ("ce-id", "binary"),
        ("ce-source", "test"),
        ("ce-type", "dev.knative.apiserver.resource.add"),
        ("ce-subject", "a-subject"),
    ];
    assert_eq!(worker.post(&headers, namespace("binary").to_string()).0, 202);
    let metadata =
        json!({"namespace": "listed", "name": "posted", "uid": "uid-posted", "resourceVersion": LATE_VERSION});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"a": "bWFkZS11cC0="}});
    worker.send(&event("secret", "add", &secret));
    worker.send(&audit_event("audit", &namespace("posted-audit")));
}

fn await_read(worker: &Server, records: usize) {
    until("every record is read", || worker.metric("events_total") >= records as u64);
    worker.settles();
}

/// The latest result about each target.
fn latest_planned(kafka: &Kafka) -> Vec<Value> {
    let mut records = records(kafka, "results");
    records.retain(|record| record["headers"]["ce_type"].as_str().unwrap().starts_with("dev.chandler.effect."));
    let by_key: BTreeMap<String, Value> =
        records.into_iter().map(|record| (record["key"].to_string(), record)).collect();
    by_key.into_values().collect()
}

/// One letter with its content, and one whose content is withheld.
fn dead_letters(kafka: &Kafka) -> Vec<Value> {
    let producer = kafka.producer(&[]);
    let offset = kafka.records(TOPIC).len();
    for (count, payload) in [(1, "not JSON"), (2, "not JSON, and secret")] {
        let record = json!({"key": "a-key", "headers": {"note": "kept"}, "text": payload});
        producer.append(TOPIC, &from_json(&record));
        until("the dead letter is sent", || kafka.records("dead").len() == count);
    }
    let letters = records(kafka, "dead");
    assert_eq!(letters[0]["headers"]["chandler-offset"], offset.to_string());
    letters
}

/// Each has its `key` and `headers`, and its payload as `json` or as `text`.
fn records(kafka: &Kafka, topic: &str) -> Vec<Value> {
    let to_json = |record: Record| {
        let payload = record.payload.map(|bytes| String::from_utf8(bytes).unwrap());
        assert_no_secret(payload.as_deref().unwrap_or_default());
        match payload.as_deref().map(serde_json::from_str::<Value>) {
            Some(Ok(json)) => json!({"key": record.key, "headers": record.headers, "json": json}),
            _ => json!({"key": record.key, "headers": record.headers, "text": payload}),
        }
    };
    kafka.records(topic).into_iter().map(to_json).collect()
}

fn from_json(record: &Value) -> Record {
    let payload = match record.get("json") {
        Some(json) => Some(json.to_string()),
        None => record["text"].as_str().map(str::to_owned),
    };
    Record {
        key: record["key"].as_str().map(str::to_owned),
        headers: serde_json::from_value(record["headers"].clone()).unwrap(),
        payload: payload.map(String::into_bytes),
    }
}

#[test]
fn the_worker_and_the_relay_still_write_the_released_records() {
    assert_as_recorded(&observe(current_build()));
}

#[test]
fn the_released_records_give_the_mirror_and_the_results_that_they_gave_the_release() {
    let kafka = Kafka::start();
    kafka.create_topic(TOPIC, 1);
    let producer = kafka.producer(&[]);
    let events = files::read_objects("kafka/events.jsonl");
    for record in &events {
        producer.append(TOPIC, &from_json(record));
    }
    let worker = Chandler::new(&["serve"]).config(&config(&kafka).to_string()).start();
    await_read(&worker, events.len());
    assert_eq!(worker.metric("events_total{outcome=\"malformed\""), 0);

    // The uids and versions are the recorded ones, so even the digests agree.
    let mirror = worker.mirror();
    for (kind, recorded) in files::read_object("kafka/mirror.json").as_object().unwrap() {
        for field in ["count", "digest", "listed"] {
            assert_eq!(mirror[kind][field], recorded[field], "the {field} of {kind}");
        }
    }
    let data =
        |records: Vec<Value>| -> Vec<Value> { records.iter().map(|record| record["json"]["object"].clone()).collect() };
    assert_eq!(data(latest_planned(&kafka)), data(files::read_objects("kafka/results.jsonl")));
}
