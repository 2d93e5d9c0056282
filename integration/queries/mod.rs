//! GraphQL: without a cluster on made-up objects, and under a real API server's RBAC.

pub mod client;
mod event_types;
mod following;
mod guards;
mod reading;
pub mod tenants;
mod timeline;
mod writing;

use serde_json::{Value, json};

use crate::support::*;
use client::*;

const NAMES: &str = "{ metadata { namespace name } }";

/// `path` is `namespace/name`, or just a name. `rest` is laid over it, one level deep.
fn object(api_version: &str, kind: &str, path: &str, rest: Value) -> Value {
    let (namespace, name) = path.split_once('/').map_or((None, path), |(namespace, name)| (Some(namespace), name));
    let mut object = rest;
    (object["apiVersion"], object["kind"], object["metadata"]["name"]) = (api_version.into(), kind.into(), name.into());
    if let Some(namespace) = namespace {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

fn pod(path: &str, version: usize, rest: Value) -> Value {
    let mut pod = object("v1", "Pod", path, rest);
    (pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]) =
        (format!("uid-{path}").into(), version.to_string().into());
    pod
}

/// A worker without cluster access, for which these objects are all there is.
fn holding(config: &str, objects: &[Value]) -> (Server, Client) {
    let lines: String = objects.iter().map(|object| format!("{object}\n")).collect();
    let worker = Chandler::new(&["serve", "--replay", "all.jsonl"]).file("all.jsonl", lines).config(config).start();
    let client = Client::new(&worker);
    (worker, client)
}

fn send_all(worker: &Server, objects: impl Iterator<Item = Value>) {
    let batch: Value = objects.map(|object| watch_event("update", &object)).collect();
    assert_eq!(worker.post(&[("content-type", "application/cloudevents-batch+json")], batch.to_string()).0, 202);
}
