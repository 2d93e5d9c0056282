//! A hub and its members, against a real Apache Kafka.

mod catalog;
mod members;
mod placement;
mod plan;
mod reading;
mod silence;
mod writing;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::queries::client::{Client, assert_has};
use crate::support::*;

const FLEET_TOKEN: &str = "made-up-fleet-token";

/// Kafka with a directory topic, and a sink for the hub's results.
struct Hub {
    kafka: Kafka,
    producer: Producer,
    sink: Sink,
}

fn topic_of(cluster: &str) -> String {
    format!("chandler.cluster.{cluster}")
}

impl Hub {
    fn with_clusters(names: &[&str]) -> Self {
        let kafka = Kafka::start();
        kafka.create_compacted_topic("chandler.fleet");
        for name in names {
            kafka.create_topic(&topic_of(name), 1);
        }
        Self { producer: kafka.producer(&[]), sink: Sink::start(), kafka }
    }

    /// Only the Brokers' planner is on, unless `more` says otherwise. That is laid over it, two levels deep.
    fn config(&self, more: Value) -> String {
        let mut config = json!({
            "kafka": {"brokers": self.kafka.address, "properties": {"session.timeout.ms": 6000}},
            "fleet": {"tokenFile": "fleet-token"},
            "results": {"sink": self.sink.url},
            "exports": {"enabled": false},
            "catalog": {"enabled": false},
        });
        for (section, value) in more.as_object().unwrap() {
            match value.as_object() {
                Some(keys) => keys.iter().for_each(|(key, value)| config[section][key] = value.clone()),
                None => config[section] = value.clone(),
            }
        }
        config.to_string()
    }

    fn send(&self, cluster: &str, event: &Value) {
        let headers = [("content-type".to_owned(), "application/cloudevents+json".to_owned())].into();
        self.producer
            .append(&topic_of(cluster), &Record { key: None, headers, payload: Some(event.to_string().into()) });
    }

    /// A listing in which each of these namespaces asks for a Broker.
    fn send_namespaces(&self, cluster: &str, names: &[&str]) {
        let items = names.iter().map(|name| made_up_namespace(name, "3", "enabled")).collect();
        self.send(cluster, &listing("v1", "Namespace", items));
    }

    /// Each result about a cluster, as `type namespace`.
    fn results(&self, cluster: &str) -> Vec<String> {
        let events = self.sink.events().into_iter().filter(|event| event["cluster"] == cluster);
        let line = |event: Value| {
            let ty = event["type"].as_str().unwrap().rsplit('.').next().unwrap();
            format!("{ty} {}", event["namespace"].as_str().unwrap_or_default()).trim().to_owned()
        };
        events.map(line).collect()
    }

    #[track_caller]
    fn announces(&self, cluster: &str, result: &str) {
        until(&format!("{cluster} has the result {result}"), || self.results(cluster).iter().any(|it| it == result));
    }
}

fn serve(config: &str) -> Chandler {
    Chandler::new(&["serve"]).config(config).file("fleet-token", FLEET_TOKEN)
}

#[track_caller]
fn ready(replica: Server) -> Server {
    until("the replica is ready", || replica.get("/readyz").0 == 200);
    replica
}

fn replica(config: &str) -> Server {
    ready(serve(config).start())
}

/// By name.
fn clusters(client: &Client) -> BTreeMap<String, Value> {
    let all = client.one("clusters { name state reason owner lastEvent objects targets attention complete writer }");
    all.as_array().unwrap().iter().map(|it| (it["name"].as_str().unwrap().to_owned(), it.clone())).collect()
}

/// Waits until the cluster has these fields.
#[track_caller]
fn becomes(client: &Client, name: &str, fields: Value) -> Value {
    let has_fields = |cluster: &Value| fields.as_object().unwrap().iter().all(|(key, value)| cluster[key] == *value);
    found(&format!("{name} is {fields}"), || clusters(client).remove(name).filter(has_fields))
}

#[track_caller]
fn namespaces_in(client: &Client, cluster: &str) -> String {
    let query = r#"{ it: genericList(schema: "namespaces/v1", partial: true) { metadata { name } } }"#;
    let answer = found("the cluster answers", || {
        Some(client.of_cluster(cluster).ask(query)).filter(|it| it["errors"].is_null())
    });
    crate::queries::client::names(&answer["data"]["it"])
}
