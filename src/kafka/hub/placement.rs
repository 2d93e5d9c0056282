//! A hub's replica in the consumer group. Kafka spreads the partitions, and this only tells which it has got.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;

use super::{RARE_REFRESH, Topics, log, topics_in};
use crate::kafka::Kafka;
use crate::kafka::client::Callbacks;
use crate::kafka::member::{group_consumer, trusted_for};
use crate::kafka::reader::REQUEST_TIMEOUT;
use crate::settings::Fleet;

const ROUND: Duration = Duration::from_millis(500);
const LOOK_FOR_TOPICS_EVERY: Duration = Duration::from_secs(10);
const COMMIT_OFFSETS_EVERY: Duration = Duration::from_secs(5);

pub enum Placed<'a> {
    /// All that Kafka has.
    Topics(&'a Topics),
    /// The topics whose last partition is this replica's. The group gives a revoked one to another replica only once
    /// the callback has returned.
    Held(&'a Topics),
    /// The group has confirmed them until then.
    Confirmed(Instant),
}

/// How far partitions have been read. They are committed for lag tools, and never used to resume.
#[derive(Default)]
pub struct Offsets(Mutex<BTreeMap<(String, i32), i64>>);

impl Offsets {
    pub fn note(&self, topic: &str, partition: i32, next: i64) {
        self.0.lock().insert((topic.to_owned(), partition), next);
    }
}

pub struct Placement {
    consumer: BaseConsumer<Callbacks>,
    subscription: [String; 2],
    offsets: Arc<Offsets>,
    trusted_for: Duration,
    held: Arc<Mutex<Topics>>,
    has_rebalanced: Arc<AtomicBool>,
    on_placed: Arc<dyn Fn(Placed<'_>) + Send + Sync>,
}

impl Placement {
    pub fn new(
        kafka: &Kafka,
        fleet: &Fleet,
        offsets: Arc<Offsets>,
        on_placed: impl Fn(Placed<'_>) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let on_placed: Arc<dyn Fn(Placed<'_>) + Send + Sync> = Arc::new(on_placed);
        let held = Arc::<Mutex<Topics>>::default();
        let has_rebalanced = Arc::new(AtomicBool::new(true));
        let on_revoke = {
            let held = held.clone();
            let on_placed = on_placed.clone();
            move |revoked: TopicPartitionList| {
                let mut held = held.lock();
                for element in revoked.elements() {
                    if held.get(element.topic()) == Some(&(element.partition() + 1)) {
                        held.remove(element.topic());
                    }
                }
                on_placed(Placed::Held(&held));
            }
        };
        let noted = has_rebalanced.clone();
        let context = Callbacks {
            on_revoke: Some(Box::new(on_revoke)),
            on_assign: Some(Box::new(move |()| noted.store(true, Ordering::Relaxed))),
            ..Callbacks::default()
        };
        // Of the characters that a topic can have, only the dot means something in a pattern.
        let pattern = format!("^{}[a-z0-9-]+$", fleet.topic_prefix.0.replace('.', "[.]"));
        Ok(Self {
            consumer: group_consumer(kafka, &[RARE_REFRESH], context)?,
            subscription: [pattern, fleet.directory_topic.0.clone()],
            offsets,
            trusted_for: trusted_for(kafka),
            held,
            has_rebalanced,
            on_placed,
        })
    }

    /// Blocks until `stop`, and then leaves the group. A failed request is made again in the next round.
    pub fn run(self, stop: &CancellationToken) {
        if let Err(error) = self.consumer.subscribe(&self.subscription.each_ref().map(String::as_str)) {
            tracing::error!("cannot join the Kafka group: {error}");
            return;
        }
        let mut topics = Topics::new();
        let mut look_at = Instant::now();
        let mut commit_at = Instant::now();
        let mut directory_offset = 0;
        while !stop.is_cancelled() {
            let next = Instant::now() + ROUND;
            while Instant::now() < next && !stop.is_cancelled() {
                let _ = self.consumer.poll(Duration::from_millis(100));
            }
            if self.has_rebalanced.swap(false, Ordering::Relaxed) || Instant::now() >= look_at {
                look_at = Instant::now();
                // An answer about all topics also has the client compare them with its subscription.
                if let Ok(metadata) = self.consumer.fetch_metadata(None, REQUEST_TIMEOUT) {
                    topics = topics_in(&metadata);
                    (self.on_placed)(Placed::Topics(&topics));
                    self.tell_held(&topics);
                    look_at += LOOK_FOR_TOPICS_EVERY;
                }
            }
            let directory = (self.subscription[1].clone(), log::PARTITION);
            directory_offset = self.offsets.0.lock().remove(&directory).unwrap_or(directory_offset);
            if let Err(error) = self.confirm(directory_offset) {
                tracing::debug!(%error, "could not commit");
            } else if Instant::now() >= commit_at {
                commit_at = Instant::now() + COMMIT_OFFSETS_EVERY;
                self.commit_offsets(&topics);
            }
        }
    }

    fn tell_held(&self, topics: &Topics) {
        let Ok(assignment) = self.consumer.assignment() else { return };
        let elements = assignment.elements();
        let last = elements.iter().filter(|element| topics.get(element.topic()) == Some(&(element.partition() + 1)));
        let mut held = self.held.lock();
        *held = last.map(|element| (element.topic().to_owned(), element.partition() + 1)).collect();
        (self.on_placed)(Placed::Held(&held));
    }

    /// The group accepts a commit only from a member in good standing, which makes it the proof of contact. It is
    /// for the directory topic, since any cluster's topic may be deleted.
    fn confirm(&self, directory_offset: i64) -> KafkaResult<()> {
        if self.held.lock().is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.subscription[1], log::PARTITION, Offset::Offset(directory_offset))?;
        self.consumer.commit(&list, CommitMode::Sync)?;
        (self.on_placed)(Placed::Confirmed(began + self.trusted_for));
        Ok(())
    }

    fn commit_offsets(&self, topics: &Topics) {
        let offsets = std::mem::take(&mut *self.offsets.0.lock());
        let mut list = TopicPartitionList::new();
        for ((topic, partition), next) in offsets.into_iter().filter(|((topic, _), _)| topics.contains_key(topic)) {
            let _ = list.add_partition_offset(&topic, partition, Offset::Offset(next));
        }
        if list.count() > 0 {
            let _ = self.consumer.commit(&list, CommitMode::Async);
        }
    }
}
