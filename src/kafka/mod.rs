//! The only code that talks to Kafka.
//!
//! A worker has three clients. The `reader` assigns itself every partition and feeds the mirror. The `member` joins
//! the consumer group and reads nothing: it is there to be elected, and to commit what the reader has folded in.
//! The producer appends events, results and dead letters.

mod client;
mod dead_letter;
mod member;
mod progress;
mod reader;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};

pub use member::{Election, Member};
pub use reader::{StartOffset, TopicReader};

use crate::intake::kafka::Record;
use crate::settings;
use client::{Callbacks, Properties};
use progress::PartitionProgress;

/// How long an append may take, so that a sender is answered within ten seconds.
const APPEND_TIMEOUT: Duration = Duration::from_secs(9);

pub struct Kafka {
    pub config: settings::Kafka,
    properties: Properties,
    producer: FutureProducer<Callbacks>,
    progress: Mutex<PartitionProgress>,
}

#[derive(Debug)]
pub struct AppendError {
    pub cause: String,
    pub too_large: bool,
    /// Kafka is away, as opposed to refusing.
    pub timed_out: bool,
}

impl Kafka {
    /// Returns None if the config has no brokers. It does not wait for a broker, since Kafka may be down.
    pub fn connect(config: &settings::Kafka) -> anyhow::Result<Option<Arc<Self>>> {
        if !config.is_on() {
            return Ok(None);
        }
        let properties = Properties::read(config)?;
        let defaults = [
            ("linger.ms", "1"),
            ("message.timeout.ms", "8000"),
            ("message.max.bytes", "5000000"),
            // So that a missing topic is reported as that, before the message times out.
            ("topic.metadata.propagation.max.ms", "2000"),
            // As Java clients partition.
            ("partitioner", "murmur2_random"),
        ];
        let producer = properties.create(&defaults, &[("enable.idempotence", "true")], Callbacks::default())?;
        Ok(Some(Arc::new(Self { config: config.clone(), properties, producer, progress: Mutex::default() })))
    }

    /// Appends a record, and succeeds only once the broker has acknowledged it.
    pub async fn append(&self, topic: &str, record: Record) -> Result<(), AppendError> {
        let mut headers = OwnedHeaders::new();
        for (name, value) in &record.headers {
            headers = headers.insert(Header { key: name, value: value.as_deref() });
        }
        let key = record.key.as_deref();
        let payload = record.payload.as_deref();
        let outgoing = FutureRecord { key, payload, ..FutureRecord::to(topic).headers(headers) };
        let code = match tokio::time::timeout(APPEND_TIMEOUT, self.producer.send(outgoing, Duration::ZERO)).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err((error, _))) => error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown),
            Err(_) => RDKafkaErrorCode::MessageTimedOut,
        };
        let timed_out = matches!(code, RDKafkaErrorCode::MessageTimedOut | RDKafkaErrorCode::QueueFull);
        let cause = if timed_out {
            format!("Kafka has not acknowledged a record for the topic {topic}")
        } else {
            client::describe_error(code, topic)
        };
        Err(AppendError { cause, too_large: code == RDKafkaErrorCode::MessageSizeTooLarge, timed_out })
    }

    /// Counts the records that are in the topic and not yet in the mirror.
    pub fn lag(&self) -> usize {
        self.progress.lock().lag()
    }
}
