//! A hub's start and stop: it reads the directory, joins the group, and follows where that places the clusters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Context;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::member::Member;
use super::records::Entry;
use super::{Directory, Hub, chores};
use crate::backstage::Backstage;
use crate::fleet::{LEAVE_WITHIN, StoppableTask};
use crate::kafka::hub::{LogEntry, LogReader, Placed, Placement, Topics};
use crate::shard::DRAIN;

impl Hub {
    /// The task that it returns is this replica's place in the group.
    pub fn start(self: &Arc<Self>) -> anyhow::Result<StoppableTask> {
        let (kafka, streams) = self.kafka.clone().zip(self.streams.clone()).context("there is no Kafka")?;
        let config = self.config();
        if let Some(backstage) = Backstage::new(&config.loaded.setup.settings.catalog)? {
            tokio::spawn(self.clone().talk_to(backstage));
        }
        let log = LogReader::new(&kafka, &config.fleet.directory_topic.0)?;
        let hub = self.clone();
        let placement = Placement::new(&kafka, &config.fleet, self.offsets.clone(), move |placed| hub.follow(placed))?;
        let stop = CancellationToken::new();
        let was_read = CancellationToken::new();
        spawn_blocking({
            let (hub, was_read) = (self.clone(), was_read.clone());
            move || hub.read_directory(log, &was_read)
        });
        spawn_blocking({
            let stop = stop.clone();
            move || streams.run(&stop)
        });
        let hub = self.clone();
        let stopped = stop.clone();
        // An owner goes on from what the last one has said, so it has to know that first.
        let task = tokio::spawn(async move {
            if stopped.run_until_cancelled(was_read.cancelled()).await.is_none() {
                return;
            }
            tokio::spawn(hub.draining.clone().run_until_cancelled_owned(hub.clone().show_signs_of_life()));
            tokio::spawn(chores::run(hub.clone()));
            tokio::spawn(hub.warn_unless_compacted());
            let _ = spawn_blocking(move || placement.run(&stopped)).await;
        });
        Ok(StoppableTask { stop, task })
    }

    /// Drains every cluster, and only then lets other replicas take them.
    pub async fn stop(&self, membership: StoppableTask) {
        self.draining.cancel();
        self.tasks.close();
        let _ = timeout(DRAIN + LEAVE_WITHIN, self.tasks.wait()).await;
        if self.is_directory_read() {
            let _ = timeout(Duration::from_secs(1), self.write_heartbeat(true)).await;
        }
        membership.stop().await;
    }

    /// Blocks for ever.
    fn read_directory(&self, mut log: LogReader, was_read: &CancellationToken) {
        let topic = self.config().fleet.directory_topic.0.clone();
        loop {
            match log.next() {
                Some(LogEntry::Record(record, next)) => {
                    if let Some(entry) = Entry::parse(record) {
                        self.directory.write().apply(entry);
                    }
                    self.offsets.note(&topic, 0, next);
                }
                Some(LogEntry::CaughtUp) => {
                    self.is_directory_read.store(true, Ordering::Release);
                    *self.overview.lock() = None;
                    was_read.cancel();
                    let clusters = self.directory().summaries.len();
                    tracing::info!(clusters, "read the directory");
                }
                Some(LogEntry::Restarted) => {
                    tracing::warn!(topic, "the directory topic has been made anew; each owner reports again");
                    *self.directory.write() = Directory::default();
                }
                None => {}
            }
        }
    }

    async fn warn_unless_compacted(self: Arc<Self>) {
        let topic = self.config().fleet.directory_topic.0.clone();
        let Some(kafka) = &self.kafka else { return };
        if let Some(policy) = kafka.cleanup_policy(&topic).await.filter(|policy| policy != "compact") {
            tracing::warn!(
                "the topic {topic} has cleanup.policy={policy}, so Kafka will drop what is known of silent clusters; \
                 set it to compact"
            );
        }
    }

    fn follow(self: &Arc<Self>, placed: Placed<'_>) {
        match placed {
            Placed::Topics(topics) => self.take_topics(topics),
            Placed::Held(held) => self.take_held(held),
            Placed::Confirmed(until) => {
                self.placing.lock().confirmed_until = Some(until);
                for member in self.members() {
                    member.confirm(until);
                }
            }
        }
    }

    pub(super) fn take_topics(&self, topics: &Topics) {
        let fleet = &self.config().fleet;
        let clusters: BTreeSet<String> =
            topics.keys().filter_map(|it| fleet.cluster_of(it)).map(str::to_owned).collect();
        let mut placing = self.placing.lock();
        let misnamed =
            topics.keys().filter(|it| it.starts_with(&fleet.topic_prefix.0) && fleet.cluster_of(it).is_none());
        for topic in misnamed.filter(|topic| placing.misnamed.insert((*topic).clone())) {
            tracing::warn!(
                topic,
                "a topic is passed over: a cluster's name is up to 63 lowercase letters, digits and dashes"
            );
        }
        let is_first = placing.with_topic.replace(clusters.into()).is_none();
        drop(placing);
        // An earlier overview lacks the clusters that have yet to report, and a new directory must wait for those.
        if is_first {
            *self.overview.lock() = None;
        }
    }

    fn take_held(self: &Arc<Self>, held: &Topics) {
        let fleet = &self.config().fleet;
        let mut placing = self.placing.lock();
        placing.holds_directory = held.contains_key(&fleet.directory_topic.0);
        for cluster in held.keys().filter_map(|topic| fleet.cluster_of(topic)) {
            placing.members.entry(cluster.to_owned()).or_insert_with(|| {
                let member = Member::new(cluster);
                member.start(self);
                member
            });
        }
        let (mut taken, mut given_up, mut owned) = (0, 0, 0);
        for member in placing.members.values() {
            let partitions = held.get(&fleet.topic_of(&member.name)).copied();
            taken += usize::from(partitions.is_some() && !member.is_placed());
            given_up += usize::from(partitions.is_none() && member.is_placed());
            owned += usize::from(partitions.is_some());
            member.place(partitions);
        }
        if taken + given_up > 0 {
            tracing::info!(taken, given_up, owned, "the group has placed clusters");
        }
    }
}
