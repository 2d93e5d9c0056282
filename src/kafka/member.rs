//! The group member: it commits for its partitions, sends their dead letters, and may be elected the writer.
//!
//! The writer is the member that holds the topic's last partition. librdkafka's cooperative assignor gives a
//! member's lowest partitions away first, so a joining replica would take partition 0, and never takes the last.
//! The note on that partition's commit tells the others who holds it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use tokio_util::sync::CancellationToken;

use super::client::Callbacks;
use super::commit_note::CommitNote;
use super::reader::{REQUEST_TIMEOUT, partitions};
use super::{Kafka, dead_letter};
use crate::panics;
use crate::settings::{Access, ClusterSettings};

const ROUND: Duration = Duration::from_millis(500);
const SESSION_TIMEOUT_MS: &str = "10000";
/// How long a commit that the group accepted entitles the writer to write,
/// if the session is no shorter than twice that.
const TRUSTED_FOR: Duration = Duration::from_secs(3);
/// How long a member leaves the group to one with more access. Others like it may have to give way meanwhile.
const GIVE_WAY_FOR: Duration = Duration::from_secs(30);
const REMIND_AFTER: Duration = Duration::from_mins(1);

/// The times are renewed twice a second for as long as the group answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Election {
    Won {
        until: Instant,
    },
    /// Another instance has won, so only a Lease can elect a writer for ours.
    LeftToLease {
        until: Instant,
    },
    Lost,
}

pub struct Member {
    kafka: Arc<Kafka>,
    consumer: BaseConsumer<Callbacks>,
    on_election: Arc<dyn Fn(Election) + Send + Sync>,
    instance: String,
    access: Access,
    trusted_for: Duration,
    last_partition: Option<LastPartition>,
    /// This member has put its note on the last partition since it came to hold it.
    has_signed: bool,
    may_join_at: Instant,
    remind_at: Instant,
}

/// The topic's last partition, and since when this member has known it to be the last.
#[derive(Clone, Copy)]
struct LastPartition {
    partition: i32,
    since: Instant,
}

/// The group's latest commit for one partition.
struct Commit {
    partition: i32,
    offset: Option<i64>,
    note: Option<CommitNote>,
}

/// A consumer for the group, with cooperative rebalancing.
pub fn group_consumer(
    kafka: &Kafka,
    more: &[(&str, &str)],
    context: Callbacks,
) -> anyhow::Result<BaseConsumer<Callbacks>> {
    let defaults = [("session.timeout.ms", SESSION_TIMEOUT_MS), ("heartbeat.interval.ms", "1000")];
    let fixed = [
        ("group.id", kafka.config.group.as_str()),
        ("enable.auto.commit", "false"),
        ("partition.assignment.strategy", "cooperative-sticky"),
    ];
    kafka.properties.create(&[&defaults, more].concat(), &fixed, context)
}

pub fn trusted_for(kafka: &Kafka) -> Duration {
    match kafka.properties.get("session.timeout.ms").unwrap_or(SESSION_TIMEOUT_MS).parse() {
        Ok(millis) => TRUSTED_FOR.min(Duration::from_millis(millis) / 2),
        Err(_) => TRUSTED_FOR,
    }
}

impl Member {
    /// When the group revokes the last partition, no other member can be elected until `on_election(Lost)` has returned.
    pub fn new(
        kafka: Arc<Kafka>,
        settings: &ClusterSettings,
        on_election: impl Fn(Election) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let on_election: Arc<dyn Fn(Election) + Send + Sync> = Arc::new(on_election);
        let on_revoke = {
            let kafka = kafka.clone();
            let on_election = on_election.clone();
            move |revoked: TopicPartitionList| {
                let last = kafka.progress.lock().last_partition();
                if last.is_none_or(|last| revoked.elements().iter().any(|element| element.partition() >= last)) {
                    on_election(Election::Lost);
                }
            }
        };
        let context = Callbacks { on_revoke: Some(Box::new(on_revoke)), ..Callbacks::default() };
        let consumer = group_consumer(&kafka, &[], context)?;
        let trusted_for = trusted_for(&kafka);
        Ok(Self {
            kafka,
            consumer,
            on_election,
            instance: settings.instance.clone(),
            access: settings.cluster.access,
            trusted_for,
            last_partition: None,
            has_signed: false,
            may_join_at: Instant::now(),
            remind_at: Instant::now(),
        })
    }

    /// Blocks until `stop`, and then leaves the group. It stays out of the group while `is_candidate` is false.
    pub fn run(mut self, stop: &CancellationToken, is_candidate: impl Fn() -> bool) {
        let mut is_member = false;
        while !stop.is_cancelled() {
            let should_be_member = is_candidate() && Instant::now() >= self.may_join_at;
            if should_be_member && !is_member {
                is_member = self.consumer.subscribe(&[&self.kafka.config.topic.0]).is_ok();
            } else if is_member && !should_be_member {
                (self.on_election)(Election::Lost);
                self.consumer.unsubscribe();
                self.has_signed = false;
                is_member = false;
            }
            let next = Instant::now() + ROUND;
            while Instant::now() < next && !stop.is_cancelled() {
                let _ = self.consumer.poll(Duration::from_millis(50));
            }
            if is_member && let Err(error) = self.round() {
                tracing::debug!(%error, "could not commit");
            }
        }
    }

    /// Commits for this member's partitions, and says whether it is the writer.
    fn round(&mut self) -> KafkaResult<()> {
        let began = Instant::now();
        let all = partitions(&self.consumer, &self.kafka.config.topic.0)?;
        let assignment = self.consumer.assignment()?;
        let own: BTreeSet<i32> = assignment.elements().iter().map(|element| element.partition()).collect();
        let commits = self.fetch_commits(&all)?;
        let Some(last) = commits.iter().max_by_key(|commit| commit.partition) else { return Ok(()) };
        let since = match self.last_partition {
            Some(known) if known.partition == last.partition => known.since,
            _ => Instant::now(),
        };
        self.last_partition = Some(LastPartition { partition: last.partition, since });

        let mut list = TopicPartitionList::new();
        let holds_last = own.contains(&last.partition);
        if !holds_last {
            self.has_signed = false;
            self.take_defeat(last, began, &mut list)?;
        } else if self.has_signed && last.note.as_ref().is_some_and(|note| note.outranks(&self.note(None))) {
            tracing::info!("leaving the Kafka group for a while, so that a replica with more access is elected");
            self.may_join_at = Instant::now() + GIVE_WAY_FOR;
            return Ok(());
        }
        for commit in &commits {
            let is_own = own.contains(&commit.partition);
            self.follow_commit(commit, is_own, commit.partition == last.partition, &mut list)?;
        }
        if list.count() > 0 {
            self.consumer.commit(&list, CommitMode::Sync)?;
        }
        // The group accepts a commit only from a member in good standing, which makes it the proof of contact.
        self.has_signed = holds_last && list.find_partition(&self.kafka.config.topic.0, last.partition).is_some();
        // When partitions are added, the holder of the former last one has to run out of time first.
        if self.has_signed && began >= since + self.trusted_for {
            (self.on_election)(Election::Won { until: began + self.trusted_for });
        }
        Ok(())
    }

    fn fetch_commits(&self, partitions: &BTreeSet<i32>) -> KafkaResult<Vec<Commit>> {
        let mut asked = TopicPartitionList::new();
        for partition in partitions {
            asked.add_partition(&self.kafka.config.topic.0, *partition);
        }
        let mut commits = Vec::new();
        for element in self.consumer.committed_offsets(asked, REQUEST_TIMEOUT)?.elements() {
            element.error()?;
            let offset = element.offset().to_raw().filter(|offset| *offset >= 0);
            // rdkafka panics on a note that is not UTF-8.
            let note = panics::contain(|| CommitNote::parse(element.metadata())).flatten();
            commits.push(Commit { partition: element.partition(), offset, note });
        }
        Ok(commits)
    }

    /// For a member that does not hold the last partition. It looks at who does.
    fn take_defeat(&mut self, last: &Commit, began: Instant, list: &mut TopicPartitionList) -> KafkaResult<()> {
        let mut election = Election::Lost;
        if let Some(holder) = &last.note {
            let own_note = self.note(holder.topic_id.clone());
            if holder.instance != self.instance {
                self.warn_of_shared_group(&holder.instance);
                if self.access == Access::Write {
                    election = Election::LeftToLease { until: began + self.trusted_for };
                }
            } else if own_note.outranks(holder) {
                // Finding our note in place of its own makes the holder give way.
                self.add_commit(list, last.partition, last.offset.unwrap_or(0), &own_note)?;
            }
        }
        (self.on_election)(election);
        Ok(())
    }

    fn warn_of_shared_group(&mut self, other: &str) {
        if Instant::now() < self.remind_at {
            return;
        }
        self.remind_at = Instant::now() + REMIND_AFTER;
        let outcome = if self.access == Access::Write { "its Lease alone elects" } else { "none of its replicas is" };
        tracing::error!(
            "the instance {other} leads the Kafka group {}; give the instance {} a kafka.group of its own, \
             since until then {outcome} its writer",
            self.kafka.config.group,
            self.instance
        );
    }

    /// Forgets the dead letters that the group has dealt with and, for a partition of its own, commits what is new.
    fn follow_commit(
        &self,
        commit: &Commit,
        is_own: bool,
        is_last: bool,
        list: &mut TopicPartitionList,
    ) -> KafkaResult<()> {
        let mut progress = self.kafka.progress.lock();
        let own_note = self.note(progress.topic_id());
        let is_stale = commit.note.as_ref().is_some_and(|note| note.is_of_other_topic_than(&own_note));
        let committed = if is_stale { None } else { commit.offset };
        progress.forget_before(commit.partition, committed.unwrap_or(0));
        let committable = progress.committable(commit.partition);
        drop(progress);
        if !is_own {
            return Ok(());
        }
        dead_letter::send_all(&self.kafka, commit.partition);
        let Some(committable) = committable else { return Ok(()) };
        // A commit never goes backwards, or a replica that rereads the topic would have its dead letters sent again.
        let offset = committable.max(committed.unwrap_or(0));
        // The last partition is committed even if nothing has changed, because that renews the election.
        if is_last || committed != Some(offset) {
            self.add_commit(list, commit.partition, offset, &own_note)?;
        }
        Ok(())
    }

    fn note(&self, topic_id: Option<String>) -> CommitNote {
        CommitNote { instance: self.instance.clone(), access: self.access, topic_id }
    }

    fn add_commit(
        &self,
        list: &mut TopicPartitionList,
        partition: i32,
        offset: i64,
        note: &CommitNote,
    ) -> KafkaResult<()> {
        let mut element = list.add_partition(&self.kafka.config.topic.0, partition);
        element.set_metadata(note.to_string());
        element.set_offset(Offset::Offset(offset))
    }
}
