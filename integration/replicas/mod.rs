//! Against a real Apache Kafka.

mod election;
mod forwarding;
mod group;
mod records;
mod soak;
mod topics;

use crate::support::*;

fn config(kafka: &Kafka, rest: &str) -> String {
    format!("kafka: {{brokers: {:?}, resultsTopic: results, deadLetterTopic: dead}}\n{rest}", kafka.address)
}

/// Without cluster access.
fn replica(kafka: &Kafka) -> Server {
    Chandler::new(&["serve"]).config(&config(kafka, "exports: {enabled: false}\ncatalog: {enabled: false}")).start()
}

fn selected(name: &str, version: &str) -> serde_json::Value {
    watch_event("add", &made_up_namespace(name, version, "enabled"))
}

/// The index of the one replica that is the writer, once there is one.
#[track_caller]
fn writer(replicas: &[Server]) -> usize {
    found("there is a writer", || {
        let writers: Vec<usize> = (0..replicas.len()).filter(|index| replicas[*index].metric("writer") == 1).collect();
        (writers.len() == 1).then(|| writers[0])
    })
}

/// Each result in the topic but the markers, as `type namespace`.
fn results(kafka: &Kafka) -> Vec<String> {
    let records = kafka.records("results").into_iter();
    records
        .filter(|record| !record.headers["ce_type"].ends_with(".complete"))
        .map(|record| {
            format!("{} {}", record.headers["ce_type"].rsplit('.').next().unwrap(), record.headers["ce_namespace"])
        })
        .collect()
}
