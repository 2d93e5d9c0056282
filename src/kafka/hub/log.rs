//! Reads a topic that is used as one ordered log: only its first partition, and from its beginning.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::intake::kafka::Record;
use crate::kafka::Kafka;
use crate::kafka::client::{Callbacks, TopicId};
use crate::kafka::reader::{REQUEST_TIMEOUT, borrow_record, partitions, reading_consumer};

pub const PARTITION: i32 = 0;
const WAIT: Duration = Duration::from_millis(500);

pub enum LogEntry {
    /// With the offset after it.
    Record(Record, i64),
    /// All that the topic had when the reading began has been read. It comes once for each beginning.
    CaughtUp,
    /// The topic has been made anew, and is read from its beginning.
    Restarted,
}

pub struct LogReader {
    consumer: BaseConsumer<Callbacks>,
    topic: String,
    /// Each id that the topic has had since the reading began.
    ids: Arc<Mutex<Vec<String>>>,
    is_assigned: bool,
    /// Where the topic ended when the reading began, until that has been reached.
    unread_end: Option<i64>,
    has_reached_end: bool,
}

impl LogReader {
    pub fn new(kafka: &Kafka, topic: &str) -> anyhow::Result<Self> {
        let ids = Arc::<Mutex<Vec<String>>>::default();
        let noted = ids.clone();
        let on_topic_id = move |TopicId { id, .. }| noted.lock().push(id);
        let context = Callbacks { on_topic_id: Some(Box::new(on_topic_id)), ..Callbacks::default() };
        let consumer = reading_consumer(kafka, &[], true, context)?;
        Ok(Self {
            consumer,
            topic: topic.to_owned(),
            ids,
            is_assigned: false,
            unread_end: None,
            has_reached_end: false,
        })
    }

    /// Blocks for a short while at most. A failure goes to the log, and is tried again at the next call.
    pub fn next(&mut self) -> Option<LogEntry> {
        if self.is_made_anew() {
            let _ = self.consumer.assignment().and_then(|all| self.consumer.incremental_unassign(&all));
            self.is_assigned = false;
            return Some(LogEntry::Restarted);
        }
        if !self.is_assigned && self.assign().is_none() {
            let until = Instant::now() + WAIT;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                let _ = self.consumer.poll(left);
            }
            return None;
        }
        if self.has_reached_end && self.unread_end.take().is_some() {
            return Some(LogEntry::CaughtUp);
        }
        match self.consumer.poll(WAIT)? {
            Ok(message) => {
                let next = message.offset() + 1;
                self.has_reached_end |= self.unread_end.is_some_and(|end| next >= end);
                Some(LogEntry::Record(borrow_record(&message).to_record(), next))
            }
            Err(error) => {
                self.has_reached_end |= matches!(error, KafkaError::PartitionEOF(_));
                None
            }
        }
    }

    fn is_made_anew(&self) -> bool {
        let mut ids = self.ids.lock();
        ids.dedup();
        let former = ids.len().saturating_sub(1);
        ids.drain(..former);
        former > 0
    }

    fn assign(&mut self) -> Option<()> {
        partitions(&self.consumer, &self.topic).ok()?;
        let (low, end) = self.consumer.fetch_watermarks(&self.topic, PARTITION, REQUEST_TIMEOUT).ok()?;
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic, PARTITION, Offset::Offset(low)).ok()?;
        self.consumer.incremental_assign(&list).ok()?;
        self.is_assigned = true;
        self.unread_end = Some(end);
        self.has_reached_end = low == end;
        Some(())
    }
}
