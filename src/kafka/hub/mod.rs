//! A hub's clients. `placement` is in the consumer group and reads nothing: the topics whose last partition it holds
//! are this replica's. `streams` reads those, and `log` reads the directory topic, which every replica needs whole.

mod inbox;
mod log;
mod placement;
mod streams;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Context;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::metadata::Metadata;
use rdkafka::producer::Producer;

pub use log::{LogEntry, LogReader};
pub use placement::{Offsets, Placed, Placement};
pub use streams::{Received, Stream, Streams};

use super::client::Callbacks;
use super::{AppendError, Kafka};
use crate::intake::kafka::Record;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A client with a thousand topics has much to do for each answer. `placement` looks for new topics by itself.
const RARE_REFRESH: (&str, &str) = ("topic.metadata.refresh.interval.ms", "60000");

/// How many partitions each topic has.
pub type Topics = BTreeMap<String, i32>;

fn topics_in(metadata: &Metadata) -> Topics {
    let usable = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
    usable.map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32)).collect()
}

impl Kafka {
    /// It blocks.
    pub fn topics(&self) -> anyhow::Result<Topics> {
        let metadata = self.producer.client().fetch_metadata(None, REQUEST_TIMEOUT);
        Ok(topics_in(&metadata.context("Kafka cannot be asked for its topics")?))
    }

    /// The offsets that each partition has. It blocks, and uses the producer, whose connection waits for no fetch.
    pub fn offset_ranges(&self, topic: &str, partitions: i32) -> anyhow::Result<Vec<Range<i64>>> {
        let range_of = |partition| self.producer.client().fetch_watermarks(topic, partition, REQUEST_TIMEOUT);
        let ranges: Result<_, _> =
            (0..partitions).map(|partition| range_of(partition).map(|(low, end)| low..end)).collect();
        ranges.with_context(|| format!("the Kafka topic {topic} cannot be read"))
    }

    /// For a topic that a [`LogReader`] reads.
    pub async fn append_in_order(&self, topic: &str, record: &Record) -> Result<(), AppendError> {
        self.append_to(topic, Some(log::PARTITION), record).await
    }

    /// None if Kafka does not say.
    pub async fn cleanup_policy(&self, topic: &str) -> Option<String> {
        let admin: AdminClient<Callbacks> = self.properties.create(&[], &[], Callbacks::default()).ok()?;
        let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT));
        let described = admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &options).await;
        tokio::task::spawn_blocking(move || drop(admin));
        described.ok()?.pop()?.ok()?.get("cleanup.policy")?.value.clone()
    }
}
