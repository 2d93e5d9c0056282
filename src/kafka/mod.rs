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
pub use reader::{Reader, Start};

use crate::intake::kafka::Record;
use crate::settings;
use client::{Context, Settings};
use progress::Progress;

/// A sender is answered within ten seconds.
const PATIENCE: Duration = Duration::from_secs(9);

pub struct Kafka {
    pub config: settings::Kafka,
    settings: Settings,
    producer: FutureProducer<Context>,
    progress: Mutex<Progress>,
}

#[derive(Debug)]
pub struct AppendError {
    pub cause: String,
    pub too_large: bool,
    /// Kafka is away, as opposed to refusing.
    pub timed_out: bool,
}

impl Kafka {
    /// None if the config has no brokers. It does not wait for one, since Kafka may be down.
    pub fn connect(config: &settings::Kafka) -> anyhow::Result<Option<Arc<Self>>> {
        if !config.is_on() {
            return Ok(None);
        }
        let settings = Settings::read(config)?;
        let defaults = [
            ("linger.ms", "1"),
            ("message.timeout.ms", "8000"),
            ("message.max.bytes", "5000000"),
            // So that a missing topic is reported as that, before the message times out.
            ("topic.metadata.propagation.max.ms", "2000"),
            // As Java clients partition.
            ("partitioner", "murmur2_random"),
        ];
        let producer = settings.create(&defaults, &[("enable.idempotence", "true")], Context::default())?;
        Ok(Some(Arc::new(Self { config: config.clone(), settings, producer, progress: Mutex::default() })))
    }

    /// Ends well only once the broker has acknowledged the record.
    pub async fn append(&self, topic: &str, record: Record) -> Result<(), AppendError> {
        let headers = record.headers.iter().fold(OwnedHeaders::new(), |headers, (name, value)| {
            headers.insert(Header { key: name, value: value.as_deref() })
        });
        let (key, payload) = (record.key.as_deref(), record.payload.as_deref());
        let outgoing = FutureRecord { key, payload, ..FutureRecord::to(topic).headers(headers) };
        let code = match tokio::time::timeout(PATIENCE, self.producer.send(outgoing, Duration::ZERO)).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err((error, _))) => error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown),
            Err(_) => RDKafkaErrorCode::MessageTimedOut,
        };
        let timed_out = matches!(code, RDKafkaErrorCode::MessageTimedOut | RDKafkaErrorCode::QueueFull);
        let cause = match code {
            _ if timed_out => format!("Kafka has not acknowledged a record for the topic {topic}"),
            _ => client::describe(code, topic),
        };
        Err(AppendError { cause, too_large: code == RDKafkaErrorCode::MessageSizeTooLarge, timed_out })
    }

    /// Records that are in the topic and not yet in the mirror.
    pub fn lag(&self) -> usize {
        self.progress.lock().lag()
    }
}
