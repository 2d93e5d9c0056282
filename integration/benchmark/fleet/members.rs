//! The topics of one fleet, and what its members' relays send to them.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;

use crate::benchmark::Figures;
use crate::benchmark::processes::load;
use crate::support::{Kafka, capture, runtime, tell};

/// So many topics are made, or deleted, in one request.
const TOPICS_AT_ONCE: usize = 200;

/// Its topics are deleted when it is dropped, so that the next fleet has Kafka to itself.
pub struct Members<'a> {
    pub kafka: &'a Kafka,
    /// Every topic's name starts with it, and it is the name of the group.
    pub id: String,
    pub clusters: usize,
    /// In each cluster.
    pub objects: usize,
    /// All objects are in one cluster, for a lone worker.
    is_merged: bool,
    topics: Vec<String>,
}

impl<'a> Members<'a> {
    /// With a topic for each cluster, which holds its relay's first listings.
    pub fn listed(kafka: &'a Kafka, clusters: usize, objects: usize) -> Self {
        let mut members = Self::new(kafka, clusters, objects, false);
        members.create((0..clusters).map(|cluster| format!("{}c{cluster:04}", members.prefix())).collect(), "delete");
        members.list();
        members
    }

    /// The same objects, as one cluster's.
    pub fn merged(kafka: &'a Kafka, clusters: usize, objects: usize) -> Self {
        let mut members = Self::new(kafka, clusters, objects, true);
        members.create(vec![members.merged_topic()], "delete");
        members.list();
        members
    }

    fn new(kafka: &'a Kafka, clusters: usize, objects: usize, is_merged: bool) -> Self {
        let id = format!("f{}", fastrand::u32(..));
        let mut members = Self { kafka, id, clusters, objects, is_merged, topics: Vec::new() };
        members.create(vec![members.results_topic()], "delete");
        members.create(vec![members.directory_topic()], "compact");
        members
    }

    fn list(&self) {
        tell(&format!("sending the listings of {} objects", self.all_objects()));
        self.load(&format!("list-fleet -clusters {}", self.clusters));
    }

    /// Runs a command of the load on these topics.
    pub fn load(&self, command: &str) -> Figures {
        let (kafka, prefix, results) = (&self.kafka.address, self.prefix(), self.results_topic());
        let (captures, objects, is_merged) = (capture("watch"), self.objects, self.is_merged);
        load(&format!(
            "{command} -to {kafka} -prefix {prefix} -results {results} -captures {captures} -objects {objects} \
             -merged={is_merged}"
        ))
    }

    pub fn all_objects(&self) -> usize {
        self.clusters * self.objects
    }

    pub fn prefix(&self) -> String {
        format!("{}.cluster.", self.id)
    }

    pub fn merged_topic(&self) -> String {
        format!("{}merged", self.prefix())
    }

    pub fn directory_topic(&self) -> String {
        format!("{}.fleet", self.id)
    }

    pub fn results_topic(&self) -> String {
        format!("{}.results", self.id)
    }

    fn admin(&self) -> (AdminClient<DefaultClientContext>, AdminOptions) {
        let client = ClientConfig::new().set("bootstrap.servers", &self.kafka.address).create().unwrap();
        (client, AdminOptions::new().operation_timeout(Some(Duration::from_secs(50))))
    }

    fn create(&mut self, names: Vec<String>, cleanup_policy: &str) {
        let (admin, options) = self.admin();
        for names in names.chunks(TOPICS_AT_ONCE) {
            let topic = |name| NewTopic::new(name, 1, TopicReplication::Fixed(1)).set("cleanup.policy", cleanup_policy);
            let topics: Vec<NewTopic<'_>> = names.iter().map(String::as_str).map(topic).collect();
            for outcome in runtime().block_on(admin.create_topics(&topics, &options)).unwrap() {
                outcome.unwrap();
            }
        }
        self.topics.extend(names);
    }
}

impl Drop for Members<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let (admin, options) = self.admin();
        let names: Vec<&str> = self.topics.iter().map(String::as_str).collect();
        for names in names.chunks(TOPICS_AT_ONCE) {
            runtime().block_on(admin.delete_topics(names, &options)).unwrap();
        }
    }
}
