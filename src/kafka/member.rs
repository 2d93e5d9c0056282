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

use super::client::Context;
use super::reader::{REQUEST_TIMEOUT, partitions};
use super::{Kafka, dead_letter};

const ROUND: Duration = Duration::from_millis(500);
const SESSION_TIMEOUT_MS: &str = "10000";
/// How long a commit that the group accepted entitles the writer to write, if the session is no shorter than twice that.
const TRUSTED_FOR: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Election {
    /// Renewed twice a second for as long as the group answers.
    Won {
        until: Instant,
    },
    Lost,
}

pub struct Member {
    kafka: Arc<Kafka>,
    consumer: BaseConsumer<Context>,
    tell: Arc<dyn Fn(Election) + Send + Sync>,
    trusted_for: Duration,
    /// The last partition, and since when it has been.
    last: Option<(i32, Instant)>,
}

impl Member {
    /// `tell` has returned from `Lost` before any other member can be elected.
    pub fn new(kafka: Arc<Kafka>, tell: impl Fn(Election) + Send + Sync + 'static) -> anyhow::Result<Self> {
        let tell: Arc<dyn Fn(Election) + Send + Sync> = Arc::new(tell);
        let (told, known) = (tell.clone(), kafka.clone());
        let on_revoke = move |revoked: Vec<i32>| {
            if known
                .progress
                .lock()
                .last_partition()
                .is_none_or(|last| revoked.iter().any(|partition| *partition >= last))
            {
                told(Election::Lost);
            }
        };
        let defaults = [("session.timeout.ms", SESSION_TIMEOUT_MS), ("heartbeat.interval.ms", "1000")];
        let fixed = [
            ("group.id", kafka.config.group.as_str()),
            ("enable.auto.commit", "false"),
            ("partition.assignment.strategy", "cooperative-sticky"),
        ];
        let context = Context { on_revoke: Some(Box::new(on_revoke)), ..Context::default() };
        let consumer: BaseConsumer<Context> = kafka.settings.create(&defaults, &fixed, context)?;
        consumer.subscribe(&[&kafka.config.topic.0])?;
        let session =
            kafka.settings.get("session.timeout.ms").unwrap_or(SESSION_TIMEOUT_MS).parse().map(Duration::from_millis);
        let trusted_for = session.map_or(TRUSTED_FOR, |session| TRUSTED_FOR.min(session / 2));
        Ok(Self { kafka, consumer, tell, trusted_for, last: None })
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

    fn round(&mut self) -> KafkaResult<()> {
        let (began, topic) = (Instant::now(), &self.kafka.config.topic.0);
        let all = partitions(&self.consumer, topic)?;
        let own: BTreeSet<i32> =
            self.consumer.assignment()?.elements().iter().map(|element| element.partition()).collect();
        let Some(last) = all.last().copied() else { return Ok(()) };
        let (_, since) =
            *self.last.insert(self.last.filter(|(known, _)| *known == last).unwrap_or((last, Instant::now())));
        if !own.contains(&last) {
            (self.tell)(Election::Lost);
        }

        let mut asked = TopicPartitionList::new();
        all.iter().for_each(|partition| _ = asked.add_partition(topic, *partition));
        let mut commits = TopicPartitionList::new();
        for element in self.consumer.committed_offsets(asked, REQUEST_TIMEOUT)?.elements() {
            element.error()?;
            let (partition, committed) = (element.partition(), element.offset().to_raw().unwrap_or(0).max(0));
            self.kafka.progress.lock().forget_before(partition, committed);
            if own.contains(&partition) {
                dead_letter::send_all(&self.kafka, partition);
                // Never backwards: a replica that rereads the topic would have its dead letters sent again.
                let offset = self.kafka.progress.lock().committable(partition).map(|offset| offset.max(committed));
                if let Some(offset) =
                    offset.filter(|offset| partition == last || element.offset() != Offset::Offset(*offset))
                {
                    commits.add_partition_offset(topic, partition, Offset::Offset(offset))?;
                }
            }
        }
        if commits.count() > 0 {
            self.consumer.commit(&commits, CommitMode::Sync)?;
        }
        // The group accepts a commit only from a member in good standing, which makes it the proof of contact.
        // When partitions are added, the holder of the former last one has to run out of time first.
        if commits.find_partition(topic, last).is_some() && began >= since + self.trusted_for {
            (self.tell)(Election::Won { until: began + self.trusted_for });
        }
        Ok(())
    }
}
