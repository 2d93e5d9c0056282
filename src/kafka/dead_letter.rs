//! Sends records that cannot be read to the dead-letter topic. `docs/kafka.md` describes the headers.

use std::sync::Arc;

use bytes::Bytes;

use super::Kafka;
use super::progress::Place;
use crate::intake::kafka::Record;
use crate::telemetry::process_metrics;

/// Per partition.
const MAX_SENDING: usize = 1000;

/// Starts sending those of a partition that are not on their way yet.
pub fn send_all(kafka: &Arc<Kafka>, partition: i32) {
    let mut progress = kafka.progress.lock();
    for (place, poison) in progress.poisons_in(partition).take(MAX_SENDING).filter(|(_, poison)| !poison.sending) {
        poison.sending = true;
        tokio::spawn(send(kafka.clone(), *place, poison.record.clone(), poison.reason.clone()));
    }
}

async fn send(kafka: Arc<Kafka>, place: Place, record: Option<Record>, reason: String) {
    let Some(topic) = &kafka.config.dead_letter_topic else { return };
    let mut content = match record {
        Some(record) if record.may_hold_secret() => Err("it may hold Secret data"),
        Some(record) => Ok(record),
        None => Err("too many records were waiting"),
    };
    let outcome = loop {
        match kafka.append(&topic.0, letter(&kafka, place, &content, &reason)).await {
            Ok(()) => break if content.is_ok() { "sent" } else { "withheld" },
            Err(error) if error.too_large && content.is_ok() => content = Err("it is too large"),
            Err(error) if error.timed_out => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            // Waiting for a topic that is missing or forbidden would stall the partition's commits.
            Err(error) => {
                tracing::error!(partition = place.0, offset = place.1, "a dead letter is dropped: {}", error.cause);
                break "dropped";
            }
        }
    };
    process_metrics().dead_letters.with_label_values(&[outcome]).inc();
    kafka.progress.lock().forget(place);
}

/// The record as it was, or why its content is left out, with its origin and what is wrong with it.
fn letter(kafka: &Kafka, (partition, offset): Place, content: &Result<Record, &str>, reason: &str) -> Record {
    let mut letter = content.clone().unwrap_or_default();
    let about = [
        ("topic", kafka.config.topic.0.clone()),
        ("partition", partition.to_string()),
        ("offset", offset.to_string()),
        ("group", kafka.config.group.clone()),
        ("reason", reason.to_owned()),
    ];
    let withheld = content.as_ref().err().map(|why| ("withheld", (*why).to_owned()));
    let headers = about.into_iter().chain(withheld);
    letter.headers.extend(headers.map(|(name, value)| (format!("chandler-{name}"), Some(Bytes::from(value)))));
    letter
}
