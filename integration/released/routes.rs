//! The HTTP routes of the worker and the relay.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::comparison::assert_as_recorded;
use super::current_build;
use super::files::Observed;
use crate::support::*;

pub fn observe(binary: &Path) -> Vec<Observed> {
    let worker = Chandler::at(binary, &["serve", "--demo"]).start();
    until("the demo has its catalog", || worker.get("/catalog-info.yaml").0 == 200);
    let event = watch_event("add", &made_up_namespace("new", "1", "enabled"));
    let mut facts = probes(&worker);
    facts.extend([
        get("listen", &worker.url, "/"),
        get("listen", &worker.url, "/v1/getEventMesh"),
        get("ops-listen", &worker.ops, "/catalog-info.yaml"),
        get("ops-listen", &worker.ops, "/debug/mirror"),
        post(&worker, "/", "application/cloudevents+json", &event.to_string()),
        post(&worker, "/", "application/cloudevents-batch+json", &json!([event]).to_string()),
        post(&worker, "/graphql", "application/json", r#"{"query": "{ __typename }"}"#),
        subscribe(&worker),
    ]);
    vec![Observed::facts("routes/worker.txt", facts)]
}

/// The routes that the worker and the relay both have.
pub fn probes(server: &Server) -> BTreeSet<String> {
    let mut facts = BTreeSet::from([get("ops-listen", &server.ops, "/metrics")]);
    for path in ["/healthz", "/readyz"] {
        facts.insert(get("listen", &server.url, path));
        facts.insert(get("ops-listen", &server.ops, path));
    }
    facts
}

fn get(listener: &str, url: &str, path: &str) -> String {
    format!("--{listener} GET {path}: {}", answer(http().get(format!("{url}{path}"))))
}

pub fn post(server: &Server, path: &str, content_type: &str, body: &str) -> String {
    let request = http().post(format!("{}{path}", server.url)).header("content-type", content_type);
    format!("--listen POST {path} {content_type}: {}", answer(request.body(body.to_owned())))
}

fn subscribe(worker: &Server) -> String {
    let request = http()
        .get(format!("{}/graphql", worker.url))
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==")
        .header("sec-websocket-protocol", "graphql-transport-ws");
    format!("--listen GET /graphql graphql-transport-ws: {}", answer(request))
}

/// The status, and the content type if there is one.
fn answer(request: reqwest::blocking::RequestBuilder) -> String {
    let response = request.send().unwrap();
    let status = response.status().as_u16();
    match response.headers().get("content-type") {
        Some(content_type) => format!("{status} {}", content_type.to_str().unwrap()),
        None => status.to_string(),
    }
}

#[test]
fn every_released_route_of_the_worker_still_answers() {
    assert_as_recorded(&observe(current_build()));
}
