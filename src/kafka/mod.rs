//! The only code that talks to Kafka.
//!
//! A worker has three sorts of client. The `reader` assigns itself every partition and feeds the mirror. The `member` joins
//! the consumer group and reads nothing: it is there to be elected, and to commit what the reader has folded in.
//! The producers append events, results and dead letters. A hub has the clients in `hub`.

mod client;
mod commit_note;
mod dead_letter;
mod history;
pub mod hub;
mod member;
mod progress;
mod reader;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};

pub use history::{History, HistoryReader};
pub use member::{Election, Member};
pub use reader::{StartOffset, TopicReader};

use crate::intake::forward::mark_as_appended;
use crate::intake::kafka::Record;
use crate::object::name;
use crate::settings;
use client::{Callbacks, Properties};
use progress::PartitionProgress;

/// How long an append may take, so that a sender is answered within ten seconds.
const APPEND_TIMEOUT: Duration = Duration::from_secs(9);

pub struct Kafka {
    pub config: settings::Kafka,
    properties: Properties,
    /// Stands for `config.topic` on these brokers, in the events that are appended to it.
    pub topic_digest: String,
    producer: FutureProducer<Callbacks>,
    /// It sends each record in a batch of its own, and is made when a batch is first found too large.
    unbatched_producer: OnceLock<Option<FutureProducer<Callbacks>>>,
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
        Ok(Some(Arc::new(Self {
            config: config.clone(),
            topic_digest: name::digest([&config.brokers, &config.topic.0]),
            producer: create_producer(&properties)?,
            unbatched_producer: OnceLock::new(),
            properties,
            progress: Mutex::default(),
        })))
    }

    /// Appends a record, and succeeds only once the broker has acknowledged it.
    pub async fn append(&self, topic: &str, mut record: Record) -> Result<(), AppendError> {
        if topic == self.config.topic.0 {
            mark_as_appended(&mut record, &self.topic_digest);
        }
        self.append_to(topic, None, &record).await
    }

    /// Without a partition, the record's key decides.
    async fn append_to(&self, topic: &str, partition: Option<i32>, record: &Record) -> Result<(), AppendError> {
        let code =
            match tokio::time::timeout(APPEND_TIMEOUT, self.send_batched_or_alone(topic, partition, record)).await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(code)) => code,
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

    /// A topic's size limit is on a batch, and every record of a batch that passes it is refused as too large.
    async fn send_batched_or_alone(
        &self,
        topic: &str,
        partition: Option<i32>,
        record: &Record,
    ) -> Result<(), RDKafkaErrorCode> {
        let sent = send(&self.producer, topic, partition, record).await;
        if sent != Err(RDKafkaErrorCode::MessageSizeTooLarge) {
            return sent;
        }
        let create = || create_producer(&self.properties.with("batch.num.messages", "1")).ok();
        match self.unbatched_producer.get_or_init(create) {
            Some(producer) => send(producer, topic, partition, record).await,
            None => sent,
        }
    }

    /// Counts the records that are in the topic and not yet in the mirror.
    pub fn lag(&self) -> usize {
        self.progress.lock().lag()
    }
}

fn create_producer(properties: &Properties) -> anyhow::Result<FutureProducer<Callbacks>> {
    let defaults = [
        ("linger.ms", "1"),
        ("message.timeout.ms", "8000"),
        ("message.max.bytes", "5000000"),
        // So that a missing topic is reported as that, before the message times out.
        ("topic.metadata.propagation.max.ms", "2000"),
        // As Java clients partition.
        ("partitioner", "murmur2_random"),
    ];
    properties.create(&defaults, &[("enable.idempotence", "true")], Callbacks::default())
}

async fn send(
    producer: &FutureProducer<Callbacks>,
    topic: &str,
    partition: Option<i32>,
    record: &Record,
) -> Result<(), RDKafkaErrorCode> {
    let mut headers = OwnedHeaders::new();
    for (name, value) in &record.headers {
        headers = headers.insert(Header { key: name, value: value.as_deref() });
    }
    let key = record.key.as_deref();
    let payload = record.payload.as_deref();
    let outgoing = FutureRecord { key, payload, partition, ..FutureRecord::to(topic).headers(headers) };
    let sent = producer.send(outgoing, Duration::ZERO).await;
    sent.map(drop).map_err(|(error, _)| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown))
}
