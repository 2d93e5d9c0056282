//! Sends records that cannot be read to the dead-letter topic. `docs/kafka.md` describes the headers.

use std::sync::Arc;

use bytes::Bytes;

use super::Kafka;
use super::progress::RecordId;
use crate::intake::kafka::Record;
use crate::telemetry::process_metrics;

/// How many dead letters of one partition are sent at a time.
const MAX_SENDING: usize = 1000;

/// Starts sending the dead letters of a partition that are not on their way yet.
pub fn send_all(kafka: &Arc<Kafka>, partition: i32) {
    let mut progress = kafka.progress.lock();
    for (id, letter) in progress.dead_letters_in(partition).take(MAX_SENDING) {
        if !letter.is_being_sent {
            letter.is_being_sent = true;
            tokio::spawn(send(kafka.clone(), *id, letter.record.clone(), letter.reason.clone()));
        }
    }
}

async fn send(kafka: Arc<Kafka>, id: RecordId, record: Option<Record>, reason: String) {
    deliver(&kafka, &kafka.config.topic.0, id, record, &reason).await;
    kafka.progress.lock().forget(id);
}

/// Returns once the letter has been sent or dropped. `from` is the topic that has the record.
pub async fn deliver(kafka: &Kafka, from: &str, id: RecordId, record: Option<Record>, reason: &str) {
    let Some(topic) = &kafka.config.dead_letter_topic else { return };
    let mut content = match record {
        Some(record) if record.may_hold_secret() => Err("it may hold Secret data"),
        Some(record) => Ok(record),
        None => Err("too many records were waiting"),
    };
    let outcome = loop {
        match kafka.append(&topic.0, to_record(kafka, from, id, &content, reason)).await {
            Ok(()) => break if content.is_ok() { "sent" } else { "withheld" },
            Err(error) if error.too_large && content.is_ok() => content = Err("it is too large"),
            Err(error) if error.timed_out => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            // Waiting for a topic that is missing or forbidden would stall the partition's commits.
            Err(error) => {
                tracing::error!(
                    partition = id.partition,
                    offset = id.offset,
                    "a dead letter is dropped: {}",
                    error.cause
                );
                break "dropped";
            }
        }
    };
    process_metrics().dead_letters.with_label_values(&[outcome]).inc();
}

/// Makes the record to send: the original, or why its content is left out, with its origin and what is wrong.
fn to_record(kafka: &Kafka, from: &str, id: RecordId, content: &Result<Record, &str>, reason: &str) -> Record {
    let mut record = content.clone().unwrap_or_default();
    let mut add_header = |name: &str, value: String| {
        record.headers.push((format!("chandler-{name}"), Some(Bytes::from(value))));
    };
    add_header("topic", from.to_owned());
    add_header("partition", id.partition.to_string());
    add_header("offset", id.offset.to_string());
    add_header("group", kafka.config.group.clone());
    add_header("reason", reason.to_owned());
    if let Err(why) = content {
        add_header("withheld", (*why).to_owned());
    }
    record
}
