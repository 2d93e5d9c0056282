//! Starts a hub's replicas, or a lone worker, and waits until they have done their work.

use std::time::{Duration, Instant};

use super::members::Members;
use crate::benchmark::processes::{chandler, cpu_seconds, megabytes};
use crate::support::{Server, tell};

pub const LIVE: &str = r#"state="live""#;
pub const APPLIED: &str = r#"events_total{outcome="applied"}"#;
const MARKERS: &str = r#"results_total{outcome="delivered",type="dev.chandler.announcement.complete"}"#;
const DELIVERED: &str = r#"results_total{outcome="delivered""#;

/// A scrape of a thousand clusters is work for what is being measured.
const POLL_EVERY: Duration = Duration::from_millis(250);
const TELL_EVERY: Duration = Duration::from_secs(10);
/// A wait fails when its progress has stood still for this long.
const STUCK_AFTER: Duration = Duration::from_mins(2);
/// Processes that use less than this share of a core have come to rest.
const RESTING_CPU: f64 = 0.15;
const REST_WINDOW: Duration = Duration::from_millis(500);
const MAX_WINDOWS_TO_REST: usize = 60;

/// One scrape of each of some processes.
pub struct Metrics(String);

impl Metrics {
    pub fn of(servers: &[Server]) -> Self {
        Self(servers.iter().map(|server| server.get("/metrics").1).collect())
    }

    /// The labels and the value of each series that starts like this, after `chandler_`.
    fn series<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a str, usize)> {
        let lines = self.0.lines().filter_map(move |line| line.strip_prefix("chandler_")?.strip_prefix(start));
        lines.map(|rest| rest.rsplit_once(' ').map(|(labels, value)| (labels, value.parse().unwrap())).unwrap())
    }

    pub fn sum(&self, start: &str) -> usize {
        self.series(start).map(|(_, value)| value).sum()
    }

    /// The names of the clusters whose state has this in its labels, each once.
    pub fn clusters(&self, state: &str) -> Vec<String> {
        let series = self.series("cluster_state{").filter(|(labels, value)| labels.contains(state) && *value == 1);
        let mut names: Vec<String> = series.map(|(labels, _)| labels.split('"').nth(1).unwrap().to_owned()).collect();
        names.sort();
        names.dedup();
        names
    }
}

/// Polls until `look` says that it is done. What else it says is shown as progress.
pub fn wait(servers: &[Server], mut look: impl FnMut(&Metrics) -> (bool, String)) {
    let start = Instant::now();
    let mut told_at = start;
    let mut moved_at = start;
    let mut last_progress = String::new();
    loop {
        let metrics = Metrics::of(servers);
        let failed = metrics.clusters(r#"state="failed""#);
        assert!(failed.is_empty(), "these clusters have failed: {failed:?}");
        let (is_done, progress) = look(&metrics);
        if is_done {
            return;
        }
        if told_at.elapsed() >= TELL_EVERY {
            tell(&format!("  after {:.0?}: {progress}", start.elapsed()));
            told_at = Instant::now();
        }
        if progress != last_progress {
            moved_at = Instant::now();
        }
        assert!(moved_at.elapsed() < STUCK_AFTER, "stuck at {progress}");
        last_progress = progress;
        std::thread::sleep(POLL_EVERY);
    }
}

/// `keys` go into the section `kafka`.
fn config(members: &Members<'_>, keys: &str) -> String {
    let (brokers, group, results) = (&members.kafka.address, &members.id, members.results_topic());
    let kafka = format!("kafka: {{brokers: '{brokers}', group: {group}, resultsTopic: {results}, {keys}}}");
    format!("{}{kafka}\n", include_str!("config.yaml"))
}

pub fn start_replica(members: &Members<'_>, session_timeout: Duration) -> Server {
    let (prefix, directory) = (members.prefix(), members.directory_topic());
    let config = config(members, &format!("properties: {{session.timeout.ms: {}}}", session_timeout.as_millis()))
        + &format!("fleet: {{topicPrefix: {prefix}, directoryTopic: {directory}, tokenFile: token}}");
    chandler(&["serve"], &config).file("token", "made-up-token-of-the-replicas").start()
}

/// A hub of one replica, which has settled.
pub fn settled_hub(members: &Members<'_>) -> [Server; 1] {
    let hub = [start_replica(members, Duration::from_secs(10))];
    hub_settles(&hub, members);
    hub
}

/// Every cluster is live with all of its objects, and its results are delivered. Returns when they were first all live.
pub fn hub_settles(replicas: &[Server], members: &Members<'_>) -> Instant {
    let clusters = members.clusters;
    let mut live_at = None;
    wait(replicas, |metrics| {
        let live = metrics.clusters(LIVE).len();
        let objects = metrics.sum("cluster_objects{");
        let is_loaded = live == clusters && objects == members.all_objects();
        if is_loaded {
            live_at.get_or_insert_with(Instant::now);
        }
        let (are_delivered, results) = results(metrics, clusters);
        (is_loaded && are_delivered, format!("{live} of {clusters} clusters live, {objects} objects, {results}"))
    });
    comes_to_rest(replicas);
    live_at.unwrap()
}

/// A worker with the merged cluster, which has settled.
pub fn settled_worker(members: &Members<'_>) -> [Server; 1] {
    let worker = [chandler(&["serve"], &config(members, &format!("topic: {}", members.merged_topic()))).start()];
    wait(&worker, |metrics| {
        let objects = metrics.sum("mirror_objects{");
        let (are_delivered, results) = results(metrics, 1);
        (objects == members.all_objects() && are_delivered, format!("{objects} objects, {results}"))
    });
    comes_to_rest(&worker);
    worker
}

/// Whether so many full announcements have ended and no result waits, and how far that is.
fn results(metrics: &Metrics, announcements: usize) -> (bool, String) {
    let (ended, pending) = (metrics.sum(MARKERS), metrics.sum("results_pending"));
    let progress = format!("{} results delivered, {pending} pending, {ended} announcements", metrics.sum(DELIVERED));
    (ended >= announcements && pending == 0, progress)
}

/// Waits for work that no metric tells of, and for freed memory to go back to the kernel.
fn comes_to_rest(servers: &[Server]) {
    for _ in 0..MAX_WINDOWS_TO_REST {
        if share_of_a_core(servers, REST_WINDOW) < RESTING_CPU {
            return;
        }
    }
    tell("  still busy; going on");
}

pub fn cpu_of(servers: &[Server]) -> f64 {
    servers.iter().map(|server| cpu_seconds(&server.process)).sum()
}

/// Measures for that long.
pub fn share_of_a_core(servers: &[Server], window: Duration) -> f64 {
    let before = cpu_of(servers);
    std::thread::sleep(window);
    (cpu_of(servers) - before) / window.as_secs_f64()
}

pub fn megabytes_of(servers: &[Server], field: &str) -> f64 {
    servers.iter().map(|server| megabytes(&server.process, field)).sum()
}
