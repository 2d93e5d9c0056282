//! Against a real control plane.

mod backfill;
mod brokers;
mod catalog;
mod commands;
mod creator;
mod examples;
mod exports;
mod expressions;
mod fairness;
mod kubeconfigs;
mod library;
mod pipelines;
mod producers;
mod reading;
mod recovery;
mod relay;
mod results;
mod reviewing;
mod revisions;
mod rollouts;
mod rule_objects;
mod rules;
mod safety;
mod shippers;
mod sources;
mod truth;
mod tutorial;
mod writing;

use serde_json::{Value, json};

use crate::support::*;

const WRITE: &str = "cluster: {access: write}";
/// Released Brokers are deleted, so that a wrong release shows.
const DELETING: &str = "cluster: {access: write}\nbrokers: {onRelease: delete}";

fn own_broker(namespace: &str) -> Value {
    json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "metadata": {"namespace": namespace, "name": "default"}})
}

fn event_type(namespace: &str, name: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "eventing.knative.dev/v1beta2", "kind": "EventType", "metadata": metadata, "spec": {"type": name}})
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["labels"]["chandler.dev/instance"].is_string()
}

fn verdicts(worker: &Server, planner: &str, reason: &str) -> u64 {
    worker.metric(&format!("verdicts{{planner=\"{planner}\",reason=\"{reason}\""))
}
