//! The group member: it commits for its partitions, sends their dead letters, and may be elected the writer.
//!
//! The writer is the member that holds the topic's last partition. librdkafka's cooperative assignor gives a
//! member's lowest partitions away first, so a joining replica would take partition 0, and never takes the last.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;

use super::client::Callbacks;
use super::reader::{REQUEST_TIMEOUT, partitions};
use super::{Kafka, dead_letter};

const ROUND: Duration = Duration::from_millis(500);
const SESSION_TIMEOUT_MS: &str = "10000";
/// How long a commit that the group accepted entitles the writer to write,
/// if the session is no shorter than twice that.
const TRUSTED_FOR: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Election {
    /// The win is renewed twice a second for as long as the group answers.
    Won {
        until: Instant,
    },
    Lost,
}

pub struct Member {
    kafka: Arc<Kafka>,
    consumer: BaseConsumer<Callbacks>,
    on_election: Arc<dyn Fn(Election) + Send + Sync>,
    trusted_for: Duration,
    last_partition: Option<LastPartition>,
}

/// The topic's last partition, and since when this member has known it to be the last.
#[derive(Clone, Copy)]
struct LastPartition {
    partition: i32,
    since: Instant,
}

impl Member {
    /// `on_election` has returned from `Lost` before any other member can be elected.
    pub fn new(kafka: Arc<Kafka>, on_election: impl Fn(Election) + Send + Sync + 'static) -> anyhow::Result<Self> {
        let on_election: Arc<dyn Fn(Election) + Send + Sync> = Arc::new(on_election);
        let on_revoke = {
            let kafka = kafka.clone();
            let on_election = on_election.clone();
            move |revoked: Vec<i32>| {
                let last = kafka.progress.lock().last_partition();
                if last.is_none_or(|last| revoked.iter().any(|partition| *partition >= last)) {
                    on_election(Election::Lost);
                }
            }
        };
        let defaults = [("session.timeout.ms", SESSION_TIMEOUT_MS), ("heartbeat.interval.ms", "1000")];
        let fixed = [
            ("group.id", kafka.config.group.as_str()),
            ("enable.auto.commit", "false"),
            ("partition.assignment.strategy", "cooperative-sticky"),
        ];
        let context = Callbacks { on_revoke: Some(Box::new(on_revoke)), ..Callbacks::default() };
        let consumer: BaseConsumer<Callbacks> = kafka.properties.create(&defaults, &fixed, context)?;
        consumer.subscribe(&[&kafka.config.topic.0])?;
        let session_ms = kafka.properties.get("session.timeout.ms").unwrap_or(SESSION_TIMEOUT_MS);
        let trusted_for = match session_ms.parse() {
            Ok(millis) => TRUSTED_FOR.min(Duration::from_millis(millis) / 2),
            Err(_) => TRUSTED_FOR,
        };
        Ok(Self { kafka, consumer, on_election, trusted_for, last_partition: None })
    }

    /// Blocks until `stop`, and then leaves the group.
    pub fn run(mut self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            let next = Instant::now() + ROUND;
            while Instant::now() < next && !stop.is_cancelled() {
                let _ = self.consumer.poll(Duration::from_millis(50));
            }
            if let Err(error) = self.round() {
                tracing::debug!(%error, "could not commit");
            }
        }
    }

    /// Commits for this member's partitions, and says whether it is the writer.
    fn round(&mut self) -> KafkaResult<()> {
        let began = Instant::now();
        let topic = &self.kafka.config.topic.0;
        let all = partitions(&self.consumer, topic)?;
        let assignment = self.consumer.assignment()?;
        let own: BTreeSet<i32> = assignment.elements().iter().map(|element| element.partition()).collect();
        let Some(last) = all.last().copied() else { return Ok(()) };
        let since = match self.last_partition {
            Some(known) if known.partition == last => known.since,
            _ => Instant::now(),
        };
        self.last_partition = Some(LastPartition { partition: last, since });
        if !own.contains(&last) {
            (self.on_election)(Election::Lost);
        }

        let mut asked = TopicPartitionList::new();
        for partition in &all {
            asked.add_partition(topic, *partition);
        }
        let mut commits = TopicPartitionList::new();
        for element in self.consumer.committed_offsets(asked, REQUEST_TIMEOUT)?.elements() {
            element.error()?;
            let partition = element.partition();
            let committed = element.offset().to_raw().unwrap_or(0).max(0);
            self.kafka.progress.lock().forget_before(partition, committed);
            if !own.contains(&partition) {
                continue;
            }
            dead_letter::send_all(&self.kafka, partition);
            let Some(committable) = self.kafka.progress.lock().committable(partition) else { continue };
            // A commit never goes backwards, or a replica that rereads the topic would have its dead letters sent again.
            let offset = Offset::Offset(committable.max(committed));
            // The last partition is committed even if nothing has changed, because that renews the election.
            if partition == last || element.offset() != offset {
                commits.add_partition_offset(topic, partition, offset)?;
            }
        }
        if commits.count() > 0 {
            self.consumer.commit(&commits, CommitMode::Sync)?;
        }
        // The group accepts a commit only from a member in good standing, which makes it the proof of contact.
        // When partitions are added, the holder of the former last one has to run out of time first.
        if commits.find_partition(topic, last).is_some() && began >= since + self.trusted_for {
            (self.on_election)(Election::Won { until: began + self.trusted_for });
        }
        Ok(())
    }
}
