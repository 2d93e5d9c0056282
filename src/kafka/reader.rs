//! Reads every partition, new ones too, outside any group.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::statistics::Statistics;
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;

use super::Kafka;
use super::client::{Callbacks, TopicId, describe_error, report_error};
use super::progress::RecordId;
use crate::intake::kafka::BorrowedRecord;
use crate::intake::{self, Intake, Listings};
use crate::object::Kinds;
use crate::panics;
use crate::telemetry::process_metrics;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_FOR_PARTITIONS_EVERY: Duration = Duration::from_secs(2);
/// How soon to look again while the topic has no partition that is known.
const LOOK_FOR_TOPIC_EVERY: Duration = Duration::from_millis(500);
const MAX_BATCH_RECORDS: usize = 256;
const MAX_BATCH_BYTES: usize = 256 << 10;

/// Records that have been read, and have yet to be folded in.
#[derive(Default)]
struct RecordBatch {
    intakes: Vec<Intake>,
    /// For each partition, the offset after its last record in the batch.
    ends: BTreeMap<i32, i64>,
    is_caught_up: bool,
    /// Of the topic that the offsets are in.
    generation: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StartOffset {
    Beginning,
    End,
}

pub struct TopicReader {
    kafka: Arc<Kafka>,
    consumer: BaseConsumer<Callbacks>,
    start: StartOffset,
    listings: Listings,
    assigned: BTreeSet<i32>,
    /// The partitions that have yet to reach their end for the first time, each with where that end was.
    behind: BTreeMap<i32, i64>,
    /// Of the topic whose partitions are assigned.
    generation: u64,
}

/// Asks for the topic's partitions. The caller need not log an error, since that has been done.
pub fn partitions(consumer: &BaseConsumer<Callbacks>, topic: &str) -> KafkaResult<BTreeSet<i32>> {
    let metadata = consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT)?;
    let found = metadata.topics().first().ok_or(KafkaError::MetadataFetch(RDKafkaErrorCode::UnknownTopic))?;
    if let Some(code) = found.error().map(RDKafkaErrorCode::from) {
        report_error(code, &describe_error(code, topic));
        return Err(KafkaError::MetadataFetch(code));
    }
    Ok(found.partitions().iter().map(|partition| partition.id()).collect())
}

/// A consumer that assigns itself partitions, and never joins the group.
pub fn reading_consumer(
    kafka: &Kafka,
    more: &[(&str, &str)],
    tells_of_ends: bool,
    context: Callbacks,
) -> anyhow::Result<BaseConsumer<Callbacks>> {
    let defaults = [
        ("isolation.level", "read_committed"),
        // Left alone, the client would hold 64 MB ahead of us, and then wait a second before fetching more.
        ("queued.max.messages.kbytes", "8192"),
        ("fetch.queue.backoff.ms", "10"),
    ];
    let fixed = [
        ("group.id", kafka.config.group.as_str()),
        ("enable.auto.commit", "false"),
        ("enable.partition.eof", if tells_of_ends { "true" } else { "false" }),
        ("auto.offset.reset", "earliest"),
    ];
    kafka.properties.create(&[&defaults, more].concat(), &fixed, context)
}

impl TopicReader {
    pub fn new(kafka: Arc<Kafka>, start: StartOffset, listings: Listings) -> anyhow::Result<Self> {
        let note_ends = {
            let kafka = kafka.clone();
            move |statistics: Statistics| {
                for partition in statistics.topics.values().flat_map(|topic| topic.partitions.values()) {
                    if partition.ls_offset >= 0 {
                        kafka.progress.lock().set_end(partition.partition, partition.ls_offset);
                    }
                }
            }
        };
        let note_topic_id = {
            let kafka = kafka.clone();
            move |TopicId { id, .. }| kafka.progress.lock().set_topic_id(id)
        };
        let context = Callbacks {
            on_statistics: Some(Box::new(note_ends)),
            on_topic_id: Some(Box::new(note_topic_id)),
            ..Callbacks::default()
        };
        let consumer = reading_consumer(&kafka, &[("statistics.interval.ms", "1000")], true, context)?;
        Ok(Self { kafka, consumer, start, listings, assigned: BTreeSet::new(), behind: BTreeMap::new(), generation: 0 })
    }

    /// Blocks until `stop`. This thread reads records and another folds them in, since each is half of the work.
    /// `caught_up` is called once, and `restarted` whenever the topic has been made anew.
    pub fn run(
        mut self,
        stop: &CancellationToken,
        kinds: impl Fn() -> Arc<Kinds>,
        mut fold: impl FnMut(Intake) + Send,
        caught_up: impl FnOnce() + Send,
        restarted: impl Fn(),
    ) {
        let kafka = self.kafka.clone();
        let (sender, batches) = sync_channel::<RecordBatch>(2);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut caught_up = Some(caught_up);
                for RecordBatch { intakes, ends, is_caught_up, generation } in batches {
                    for intake in intakes {
                        fold(intake);
                    }
                    let mut progress = kafka.progress.lock();
                    if progress.generation() == generation {
                        for (partition, next) in ends {
                            progress.fold_up_to(partition, next);
                        }
                    }
                    drop(progress);
                    if is_caught_up && let Some(caught_up) = caught_up.take() {
                        caught_up();
                    }
                }
            });
            let mut look_at = Instant::now();
            while !stop.is_cancelled() {
                if self.start_again_if_recreated() {
                    restarted();
                    look_at = Instant::now();
                }
                if Instant::now() >= look_at {
                    // A failure has reached the log through the client's context.
                    let _ = self.assign_new_partitions();
                    let pause = if self.assigned.is_empty() { LOOK_FOR_TOPIC_EVERY } else { LOOK_FOR_PARTITIONS_EVERY };
                    look_at = Instant::now() + pause;
                }
                if sender.send(self.next_batch(&kinds)).is_err() {
                    break;
                }
            }
            drop(sender);
        });
    }

    /// Lets go of the partitions of a topic that has been made anew, so that they are read from their beginning.
    fn start_again_if_recreated(&mut self) -> bool {
        let generation = self.kafka.progress.lock().generation();
        if generation == self.generation
            || self.consumer.assignment().and_then(|all| self.consumer.incremental_unassign(&all)).is_err()
        {
            return false;
        }
        tracing::warn!(
            topic = self.kafka.config.topic.0,
            "the Kafka topic has been made anew; reading it from its start"
        );
        self.generation = generation;
        self.start = StartOffset::Beginning;
        self.assigned.clear();
        self.behind.clear();
        true
    }

    /// Waits a little for a first record, and not at all for more.
    fn next_batch(&mut self, kinds: impl Fn() -> Arc<Kinds>) -> RecordBatch {
        let kinds = LazyCell::new(kinds);
        let mut batch = RecordBatch { generation: self.generation, ..RecordBatch::default() };
        let mut bytes = 0;
        while batch.intakes.len() < MAX_BATCH_RECORDS && bytes < MAX_BATCH_BYTES {
            let timeout = if batch.ends.is_empty() { Duration::from_millis(100) } else { Duration::ZERO };
            let (partition, next) = match self.consumer.poll(timeout) {
                Some(Ok(message)) => {
                    let intake = self.read(&message, &kinds);
                    // A compressed record says more than its size tells.
                    bytes += message.payload_len().max(intake.observations.len() << 10);
                    batch.intakes.push(intake);
                    (message.partition(), message.offset() + 1)
                }
                // Transaction markers and aborted records are never delivered, and only the position passes them.
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    self.behind.remove(&partition);
                    let Some(next) = self.position(partition) else { break };
                    (partition, next)
                }
                Some(Err(_)) | None => break,
            };
            batch.ends.insert(partition, next);
            // A busy partition may never be at its end.
            if self.behind.get(&partition).is_some_and(|end| next >= *end) {
                self.behind.remove(&partition);
            }
        }
        RecordBatch { is_caught_up: !self.assigned.is_empty() && self.behind.is_empty(), ..batch }
    }

    /// Parses a record. One that cannot be read is set aside as a dead letter.
    fn read(&self, message: &BorrowedMessage<'_>, kinds: &Kinds) -> Intake {
        let record = borrow_record(message);
        let partition = message.partition();
        let offset = message.offset();
        let intake = intake::kafka::read(&record, kinds, self.listings);
        if let Some(reason) = intake.faults.first().map(ToString::to_string) {
            tracing::warn!(partition, offset, reason, "a record cannot be read");
            let is_wanted = self.kafka.config.dead_letter_topic.is_some();
            let id = RecordId { partition, offset };
            if is_wanted && !self.kafka.progress.lock().add_dead_letter(id, record.to_record(), reason) {
                process_metrics().dead_letters.with_label_values(&["dropped"]).inc();
            }
        }
        intake
    }

    fn position(&self, partition: i32) -> Option<i64> {
        let offset = self.consumer.position().ok()?.find_partition(&self.kafka.config.topic.0, partition)?.offset();
        if let Offset::Offset(next) = offset { Some(next) } else { None }
    }

    /// Starts reading the partitions that are not assigned yet.
    /// A partition that appears later is read from its beginning, since all of it is news.
    fn assign_new_partitions(&mut self) -> KafkaResult<()> {
        let topic = &self.kafka.config.topic.0;
        let is_first = self.assigned.is_empty();
        let mut list = TopicPartitionList::new();
        let mut ranges = Vec::new();
        for partition in &partitions(&self.consumer, topic)? - &self.assigned {
            let (low, end) = self.consumer.fetch_watermarks(topic, partition, REQUEST_TIMEOUT)?;
            let from = if is_first && self.start == StartOffset::End { end } else { low };
            list.add_partition_offset(topic, partition, Offset::Offset(from))?;
            ranges.push((partition, from..end));
        }
        if ranges.is_empty() {
            return Ok(());
        }
        self.consumer.incremental_assign(&list)?;
        let mut progress = self.kafka.progress.lock();
        for (partition, unread) in ranges {
            progress.fold_up_to(partition, unread.start);
            progress.set_end(partition, unread.end);
            self.assigned.insert(partition);
            if !unread.is_empty() {
                self.behind.insert(partition, unread.end);
            }
        }
        tracing::info!(topic, partitions = self.assigned.len(), "reading from Kafka");
        Ok(())
    }
}

pub fn borrow_record(message: &impl Message) -> BorrowedRecord<'_> {
    let mut headers = Vec::new();
    if let Some(all) = message.headers() {
        headers.reserve(all.count());
        // rdkafka panics on a name that is not UTF-8.
        let found = (0..all.count()).filter_map(|index| panics::contain(|| all.try_get(index))?);
        headers.extend(found.map(|header| (header.key, header.value)));
    }
    BorrowedRecord { key: message.key(), headers, payload: message.payload() }
}
