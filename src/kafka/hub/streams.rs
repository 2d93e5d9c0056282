//! Reads many topics through one client. One thread only sorts the records into an inbox for each topic, so that a
//! topic which is flooded, or slow to fold in, waits alone.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use super::inbox::{Inbox, size_of};
use super::{Offsets, RARE_REFRESH};
use crate::intake::kafka::BorrowedRecord;
use crate::kafka::client::{Callbacks, TopicId};
use crate::kafka::progress::RecordId;
use crate::kafka::reader::{borrow_record, reading_consumer};
use crate::kafka::{Kafka, dead_letter};
use crate::telemetry::process_metrics;

/// For all inboxes together. Beyond it nothing is fetched.
const MAX_BYTES: usize = 48 << 20;
const MAX_DEAD_LETTERS_BEING_SENT: usize = 32;

pub struct Streams {
    kafka: Arc<Kafka>,
    consumer: BaseConsumer<Callbacks>,
    offsets: Arc<Offsets>,
    routes: Arc<Routes>,
    bytes: AtomicUsize,
    dead_letter_room: Arc<Semaphore>,
}

type Routes = RwLock<HashMap<String, Arc<Route>>>;

/// Where the records of an open topic go.
#[derive(Default)]
struct Route {
    partitions: i32,
    inbox: Mutex<Inbox>,
    arrived: Notify,
    is_made_anew: AtomicBool,
}

/// One open topic. It is read until this is dropped, which blocks briefly.
pub struct Stream {
    streams: Arc<Streams>,
    topic: String,
    route: Arc<Route>,
}

pub struct Received(OwnedMessage);

impl Received {
    pub fn record(&self) -> BorrowedRecord<'_> {
        borrow_record(&self.0)
    }

    pub fn partition(&self) -> i32 {
        self.0.partition()
    }

    pub fn offset(&self) -> i64 {
        self.0.offset()
    }

    /// In milliseconds since 1970, by its producer's clock or its broker's.
    pub fn time(&self) -> Option<i64> {
        self.0.timestamp().to_millis()
    }
}

fn all_partitions(topic: &str, partitions: i32) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_range(topic, 0, partitions - 1);
    list
}

impl Streams {
    pub fn new(kafka: Arc<Kafka>, offsets: Arc<Offsets>) -> anyhow::Result<Arc<Self>> {
        let routes = Arc::<Routes>::default();
        let on_topic_id = {
            let routes = routes.clone();
            let ids = Mutex::<HashMap<String, String>>::default();
            move |TopicId { topic, id }| {
                if ids.lock().insert(topic.clone(), id.clone()).is_some_and(|former| former != id)
                    && let Some(route) = routes.read().get(&topic)
                {
                    route.is_made_anew.store(true, Ordering::Relaxed);
                }
            }
        };
        let context = Callbacks { on_topic_id: Some(Box::new(on_topic_id)), ..Callbacks::default() };
        let consumer = reading_consumer(&kafka, &[RARE_REFRESH], false, context)?;
        let dead_letter_room = Semaphore::new(MAX_DEAD_LETTERS_BEING_SENT).into();
        Ok(Arc::new(Self { kafka, consumer, offsets, routes, bytes: AtomicUsize::new(0), dead_letter_room }))
    }

    /// Blocks until `stop`.
    pub fn run(&self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            if self.bytes.load(Ordering::Relaxed) > MAX_BYTES {
                std::thread::sleep(Duration::from_millis(2));
            } else if let Some(Ok(message)) = self.consumer.poll(Duration::from_millis(500)) {
                self.deliver(message.detach());
            }
        }
    }

    fn deliver(&self, record: OwnedMessage) {
        let routes = self.routes.read();
        let Some((topic, route)) = routes.get_key_value(record.topic()) else { return };
        let mut inbox = route.inbox.lock();
        self.bytes.fetch_add(size_of(&record), Ordering::Relaxed);
        inbox.push(record);
        if inbox.begins_pause() {
            let _ = self.consumer.pause(&all_partitions(topic, route.partitions));
        }
        route.arrived.notify_one();
    }

    /// Starts reading each partition at its offset in `from`. It blocks briefly.
    pub fn open(self: &Arc<Self>, topic: &str, from: &[i64]) -> anyhow::Result<Stream> {
        let route = Arc::new(Route { partitions: from.len() as i32, ..Route::default() });
        self.routes.write().insert(topic.to_owned(), route.clone());
        let stream = Stream { streams: self.clone(), topic: topic.to_owned(), route };
        let mut list = TopicPartitionList::new();
        for (partition, offset) in (0..).zip(from) {
            list.add_partition_offset(topic, partition, Offset::Offset(*offset))?;
            stream.note_folded(partition, *offset);
        }
        self.consumer.incremental_assign(&list)?;
        Ok(stream)
    }
}

impl Stream {
    pub fn is_empty(&self) -> bool {
        self.route.inbox.lock().bytes() == 0
    }

    pub fn is_lagging(&self) -> bool {
        self.route.inbox.lock().is_lagging()
    }

    pub async fn has_records(&self) {
        while self.is_empty() {
            self.route.arrived.notified().await;
        }
    }

    /// It may block briefly.
    pub fn next(&self) -> Option<Received> {
        let mut inbox = self.route.inbox.lock();
        let record = inbox.pop()?;
        self.streams.bytes.fetch_sub(size_of(&record), Ordering::Relaxed);
        if inbox.ends_pause() {
            let _ = self.streams.consumer.resume(&all_partitions(&self.topic, self.route.partitions));
        }
        Some(Received(record))
    }

    pub fn note_folded(&self, partition: i32, next: i64) {
        self.streams.offsets.note(&self.topic, partition, next);
    }

    /// The offsets that are being read then mean nothing.
    pub fn is_made_anew(&self) -> bool {
        self.route.is_made_anew.load(Ordering::Relaxed)
    }

    /// Whether nothing before these offsets is still to come. Transactions' markers and expired records never do. It blocks.
    pub fn has_passed(&self, ends: &[i64]) -> bool {
        let Streams { kafka, consumer, .. } = &*self.streams;
        let (Ok(positions), Ok(ranges)) =
            (consumer.position(), kafka.offset_ranges(&self.topic, self.route.partitions))
        else {
            return false;
        };
        let position = |partition| positions.find_partition(&self.topic, partition)?.offset().to_raw();
        let mut partitions = (0..).zip(ranges).zip(ends);
        partitions.all(|((partition, range), end)| position(partition).max(Some(range.start)) >= Some(*end))
            && self.is_empty()
    }

    /// Starts copying the record to the dead-letter topic, if there is one. It is dropped if too many are on their way.
    pub fn set_aside(&self, received: &Received, reason: String) {
        let kafka = self.streams.kafka.clone();
        if kafka.config.dead_letter_topic.is_none() {
            return;
        }
        let Ok(room) = self.streams.dead_letter_room.clone().try_acquire_owned() else {
            process_metrics().dead_letters.with_label_values(&["dropped"]).inc();
            return;
        };
        let topic = self.topic.clone();
        let id = RecordId { partition: received.partition(), offset: received.offset() };
        let record = received.record().to_record();
        tokio::spawn(async move {
            dead_letter::deliver(&kafka, &topic, id, Some(record), &reason).await;
            drop(room);
        });
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let Streams { consumer, routes, bytes, .. } = &*self.streams;
        routes.write().remove(&self.topic);
        bytes.fetch_sub(std::mem::take(&mut *self.route.inbox.lock()).bytes(), Ordering::Relaxed);
        // The client would remember a pause for the next time that the topic is assigned.
        let partitions = all_partitions(&self.topic, self.route.partitions);
        let _ = consumer.incremental_unassign(&partitions);
        let _ = consumer.resume(&partitions);
    }
}
