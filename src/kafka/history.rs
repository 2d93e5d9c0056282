//! Reads what topics hold, once, for a command. It joins no group, commits nothing and has no producer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use chrono::{DateTime, Utc};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{Callbacks, Properties};
use super::reader::borrow_record;
use crate::intake::kafka::BorrowedRecord;
use crate::settings;

/// For each answer, and for each next record.
const TIMEOUT: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(100);

pub struct HistoryReader {
    consumer: BaseConsumer<Callbacks>,
    brokers: String,
}

/// A stretch of one topic, which can be read more than once.
pub struct History {
    topic: String,
    /// Of the partitions that have records in the stretch.
    offsets: BTreeMap<i32, std::ops::Range<i64>>,
    /// Whether the topic has records at all, however old.
    pub has_any_record: bool,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    /// Whether its records are read in the order in which they were sent.
    pub fn is_ordered(&self) -> bool {
        self.offsets.len() <= 1
    }
}

impl HistoryReader {
    pub fn new(config: &settings::Kafka) -> anyhow::Result<Self> {
        let defaults = [
            ("isolation.level", "read_committed"),
            ("queued.max.messages.kbytes", "8192"),
            ("fetch.queue.backoff.ms", "10"),
            // A fetch that waits at the end of one topic holds up the requests for the next.
            ("fetch.wait.max.ms", "5"),
            // Or it would go on asking about every topic that it has read.
            ("topic.metadata.refresh.interval.ms", "300000"),
        ];
        let fixed = [
            // The client assigns no partition without one.
            ("group.id", config.group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
        ];
        let consumer = Properties::read(config)?.create(&defaults, &fixed, Callbacks::default())?;
        Ok(Self { consumer, brokers: config.brokers.clone() })
    }

    /// The names of all topics that this client may see.
    pub fn topics(&self) -> anyhow::Result<BTreeSet<String>> {
        let metadata = self.consumer.fetch_metadata(None, TIMEOUT).map_err(|error| {
            // A refused login comes as an event, while the request only times out.
            let mut events = std::iter::from_fn(|| self.consumer.poll(POLL)?.err()).take(20);
            let login = events.find(|event| event.rdkafka_error_code() == Some(RDKafkaErrorCode::Authentication));
            anyhow!("Kafka at {} does not answer: {}", self.brokers, login.unwrap_or(error))
        })?;
        Ok(metadata.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }

    /// From the first record of that time or later, to the topic's present end.
    pub fn history_since(&self, topic: &str, since: DateTime<Utc>) -> anyhow::Result<History> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.find_history(topic, since) {
                Ok(history) => return Ok(history),
                Err(error) => match error.rdkafka_error_code() {
                    // The topic is new, or its leader is moving.
                    Some(RDKafkaErrorCode::NotLeaderForPartition | RDKafkaErrorCode::LeaderNotAvailable)
                        if Instant::now() < deadline =>
                    {
                        std::thread::sleep(POLL)
                    }
                    _ => bail!("{error}"),
                },
            }
        }
    }

    fn find_history(&self, topic: &str, since: DateTime<Utc>) -> KafkaResult<History> {
        let metadata = self.consumer.fetch_metadata(Some(topic), TIMEOUT)?;
        let found = metadata.topics().first().ok_or(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopic))?;
        if let Some(code) = found.error() {
            return Err(KafkaError::MetadataFetch(code.into()));
        }
        let mut times = TopicPartitionList::new();
        for partition in found.partitions() {
            times.add_partition_offset(topic, partition.id(), Offset::Offset(since.timestamp_millis()))?;
        }
        let mut history = History { topic: topic.to_owned(), offsets: BTreeMap::new(), has_any_record: false };
        for start in self.consumer.offsets_for_times(times, TIMEOUT)?.elements() {
            start.error()?;
            let (low, end) = self.consumer.fetch_watermarks(topic, start.partition(), TIMEOUT)?;
            history.has_any_record |= low < end;
            if let Offset::Offset(first) = start.offset()
                && first < end
            {
                history.offsets.insert(start.partition(), first..end);
            }
        }
        Ok(history)
    }

    pub fn read(&self, history: &History, take: impl FnMut(&BorrowedRecord<'_>)) -> anyhow::Result<()> {
        let mut starts = TopicPartitionList::new();
        for (partition, offsets) in &history.offsets {
            starts.add_partition_offset(&history.topic, *partition, Offset::Offset(offsets.start))?;
        }
        self.consumer.assign(&starts)?;
        let outcome = self.read_assigned(history, take);
        self.consumer.unassign()?;
        outcome
    }

    fn read_assigned(&self, history: &History, mut take: impl FnMut(&BorrowedRecord<'_>)) -> anyhow::Result<()> {
        let mut unread = history.offsets.clone();
        let mut deadline = Instant::now() + TIMEOUT;
        while !unread.is_empty() {
            match self.consumer.poll(POLL) {
                Some(Ok(message)) if message.topic() == history.topic => {
                    let Some(end) = unread.get(&message.partition()).map(|offsets| offsets.end) else { continue };
                    if message.offset() < end {
                        take(&borrow_record(&message));
                    }
                    if message.offset() + 1 >= end {
                        unread.remove(&message.partition());
                    }
                    deadline = Instant::now() + TIMEOUT;
                }
                // The last offset may be a transaction's marker, which is never delivered.
                // The event does not name its topic, so the position has to bear it out.
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    for position in self.consumer.position()?.elements_for_topic(&history.topic) {
                        if let Offset::Offset(next) = position.offset() {
                            unread
                                .retain(|partition, offsets| *partition != position.partition() || next < offsets.end);
                        }
                    }
                }
                Some(Err(KafkaError::MessageConsumption(
                    code @ (RDKafkaErrorCode::TopicAuthorizationFailed | RDKafkaErrorCode::UnknownTopicOrPartition),
                ))) => bail!("{code}"),
                _ if Instant::now() >= deadline => bail!("Kafka has sent no record for {} s", TIMEOUT.as_secs()),
                _ => {}
            }
        }
        Ok(())
    }
}
