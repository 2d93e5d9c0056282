//! The mesh in the console, on a cluster whose events cross Brokers and namespaces.

use serde_json::{Value, json};

use super::{no_requests, walk};
use crate::support::*;

const EVENTING: &str = "eventing.knative.dev/v1";

/// `path` is `namespace/name`.
fn object(api_version: &str, kind: &str, path: &str, spec: &Value) -> Value {
    let (namespace, name) = path.split_once('/').unwrap();
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"backstage.io/kubernetes-id": name}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn to(api_version: &str, kind: &str, path: &str) -> Value {
    let (namespace, name) = path.split_once('/').unwrap();
    json!({"ref": {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}})
}

fn to_broker(path: &str) -> Value {
    to(EVENTING, "Broker", path)
}

fn event_type(path: &str, broker: &str, ty: &str) -> Value {
    object("eventing.knative.dev/v1beta2", "EventType", path, &json!({"type": ty, "broker": broker}))
}

/// An empty type is no filter.
fn trigger(path: &str, broker: &str, ty: &str, subscriber: &Value) -> Value {
    let filter = if ty.is_empty() { json!({}) } else { json!({"attributes": {"type": ty}}) };
    object(EVENTING, "Trigger", path, &json!({"broker": broker, "filter": filter, "subscriber": subscriber}))
}

/// A Service, and its Trigger `for-NAME`.
fn consumer(path: &str, broker: &str, ty: &str) -> [Value; 2] {
    [
        object("v1", "Service", path, &json!({})),
        trigger(&path.replace('/', "/for-"), broker, ty, &to("v1", "Service", path)),
    ]
}

fn source(kind: &str, path: &str, broker: &str, types: &[&str]) -> Value {
    let mut source = object("sources.knative.dev/v1", kind, path, &json!({"sink": to_broker(broker)}));
    source["status"]["ceAttributes"] = types.iter().map(|ty| json!({"type": ty})).collect();
    source
}

fn cluster() -> Vec<Value> {
    let brokers = [
        "sales/front",
        "books/back",
        "clock/fast",
        "clock/slow",
        "open/near",
        "open/far",
        "ring/east",
        "ring/west",
        "storage/files",
    ];
    let mut objects = brokers.map(|path| object(EVENTING, "Broker", path, &json!({}))).to_vec();
    objects.extend([
        source("KafkaSource", "sales/till", "sales/front", &["sale.made"]),
        event_type("sales/made", "front", "sale.made"),
        trigger("sales/forward", "front", "", &to_broker("books/back")),
        event_type("books/made", "back", "sale.made"),
        event_type("books/paid", "back", "wage.paid"),
        source("PingSource", "clock/each-second", "clock/fast", &["tick"]),
        source("PingSource", "clock/each-day", "clock/slow", &["tick"]),
        event_type("clock/fast", "fast", "tick"),
        event_type("clock/slow", "slow", "tick"),
        source("SinkBinding", "open/app", "open/near", &[]),
        source("PingSource", "open/timer", "open/near", &["beat"]),
        event_type("open/beat", "near", "beat"),
        trigger("open/only-red", "near", "red", &to_broker("open/far")),
        source("PingSource", "ring/starter", "ring/east", &["lap"]),
        trigger("ring/westward", "east", "", &to_broker("ring/west")),
        trigger("ring/eastward", "west", "", &to_broker("ring/east")),
    ]);
    let consumers = [
        ("books/ledger", "back", "sale.made"),
        ("books/wages", "back", "wage.paid"),
        ("clock/watch", "fast", "tick"),
        ("clock/calendar", "slow", "tick"),
        ("open/logger", "near", ""),
        ("open/drummer", "near", "beat"),
        ("open/reds", "far", "red"),
        ("open/blues", "far", "blue"),
        ("ring/runner", "west", "lap"),
        ("lost/orphan", "gone", ""),
    ];
    objects.extend(consumers.into_iter().flat_map(|(path, broker, ty)| consumer(path, broker, ty)));
    for (area, verb) in [("object", "made"), ("object", "gone"), ("bucket", "made"), ("bucket", "gone")] {
        let ty = format!("com.example.platform.storage.{area}.lifecycle.events.v1.{verb}");
        objects.push(event_type(&format!("storage/{area}-{verb}"), "files", &ty));
    }
    objects
}

#[test]
fn a_trace_follows_each_type_through_its_filters_and_every_node_can_be_found_and_reached() {
    let lines: String = cluster().iter().map(|object| object.to_string() + "\n").collect();
    let worker = Chandler::new(&["serve", "--replay", "cluster.jsonl"]).file("cluster.jsonl", lines).start();
    worker.settles();
    walk("mesh.js", &worker.url, no_requests);
}
