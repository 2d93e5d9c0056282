//! A hub: one replica of a group that serves many clusters, each with a shard of its own.
//!
//! Kafka's consumer group places the clusters. A `member` serves one while it is placed here, in a `tenure` that folds
//! its topic in (`folding`) and keeps its summary in the directory topic (`report`, `records`). Every replica folds that
//! topic into a `directory`, and works out from it the `overview`, the `brake`, `rollouts` and the `feed`.

mod brake;
mod chores;
mod config;
mod directory;
mod feed;
mod folding;
mod gauges;
mod member;
mod overview;
mod peers;
mod placing;
pub mod records;
mod report;
mod rollouts;
mod tenure;
#[cfg(test)]
mod tests;
mod unconnected;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use config::HubConfig;
pub use directory::Directory;
pub use overview::{ClusterState, ClusterView, Overview};
pub use peers::Peers;
pub use rollouts::FleetRollout;

use super::{Loaded, register_process_series, sink_for_results};
use crate::catalog;
use crate::cluster::Cluster;
use crate::engine::Setup;
use crate::kafka::hub::{Offsets, Streams};
use crate::kafka::{AppendError, Kafka};
use crate::policy::ConfigError;
use crate::publish::{Origin, Sink};
use crate::settings::Access;
use crate::shard::{Shard, Shared, Start};
use crate::telemetry::RateLimitedLog;
use member::Member;
use records::{Entry, Heartbeat};

/// How many clusters may read their history at once. A small one spends a second of that waiting for Kafka's client.
const MAX_STARTING: usize = 64;
/// For how long one overview serves all who ask.
const OVERVIEW_LASTS: Duration = Duration::from_millis(250);

pub struct Hub {
    /// Where other replicas reach this one. It is also its name in the directory.
    pub url: String,
    /// The hub's own API server, which says who a reader is and which clusters they may see.
    pub cluster: Option<Cluster>,
    /// None in the demo.
    pub kafka: Option<Arc<Kafka>>,
    pub peers: Peers,
    pub shared: Shared,
    config: Mutex<Arc<HubConfig>>,
    reconfigured: Notify,
    directory: RwLock<Directory>,
    is_directory_read: AtomicBool,
    overview: Mutex<Option<(Instant, Arc<Overview>)>>,
    placing: Mutex<Placing>,
    streams: Option<Arc<Streams>>,
    offsets: Arc<Offsets>,
    /// Backstage's latest answer.
    components: Mutex<Option<Arc<catalog::Directory>>>,
    start_turns: Arc<Semaphore>,
    /// Those of the members.
    tasks: TaskTracker,
    /// Cancelled when the process begins to stop.
    draining: CancellationToken,
    write_log: RateLimitedLog,
}

/// What the consumer group has said.
#[derive(Default)]
struct Placing {
    /// Each cluster that has been placed here at some time.
    members: BTreeMap<String, Arc<Member>>,
    /// The clusters whose topics exist. None until Kafka has said.
    with_topic: Option<Arc<BTreeSet<String>>>,
    /// The topics with the prefix that cannot be a cluster's, and have been logged.
    misnamed: BTreeSet<String>,
    holds_directory: bool,
    confirmed_until: Option<Instant>,
}

/// Who can answer for a cluster.
pub enum Whereabouts {
    Here(Arc<Shard>),
    /// The URL of its owner.
    Elsewhere(String),
    /// With the reason.
    Unavailable(String),
    Unknown,
}

impl Hub {
    /// Sets up every client that the config asks for. It makes no request, since any of the servers may be down.
    pub async fn connect(loaded: &Loaded, listen: SocketAddr) -> anyhow::Result<Arc<Self>> {
        let process = &loaded.config.process;
        let kafka = Kafka::connect(&process.kafka)?.context("a fleet is placed by Kafka; set kafka.brokers")?;
        let sink = sink_for_results(process, Some(&kafka))?;
        let mut hub = Self::new(loaded, listen, sink)?;
        let settings = &loaded.setup.settings;
        // A fault in K_CE_OVERRIDES would otherwise fail each cluster.
        Origin::new(settings, "worker")?;
        if settings.cluster.access != Access::None {
            let mut cluster = Cluster::connect(settings).await?;
            cluster.metrics = hub.shared.metrics.clone();
            hub.cluster = Some(cluster);
        }
        register_process_series(Some(&kafka));
        hub.streams = Some(Streams::new(kafka.clone(), hub.offsets.clone())?);
        hub.kafka = Some(kafka);
        Ok(hub.into())
    }

    fn new(loaded: &Loaded, listen: SocketAddr, sink: Sink) -> anyhow::Result<Self> {
        let config = HubConfig::new(loaded)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            url: peers::advertised(&config.fleet, &loaded.config.process, listen)?,
            cluster: None,
            kafka: None,
            peers: Peers::new(&config.fleet, &loaded.config.process)?,
            // With one turn more than cores, a step that is slow on every core still leaves one.
            shared: Shared { sink: sink.into(), metrics: Arc::default(), turns: Semaphore::new(cores + 1).into() },
            config: Mutex::new(config),
            reconfigured: Notify::new(),
            directory: RwLock::default(),
            is_directory_read: AtomicBool::new(false),
            overview: Mutex::default(),
            placing: Mutex::default(),
            streams: None,
            offsets: Arc::default(),
            components: Mutex::default(),
            start_turns: Semaphore::new(MAX_STARTING).into(),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            write_log: RateLimitedLog::default(),
        })
    }

    pub fn config(&self) -> Arc<HubConfig> {
        self.config.lock().clone()
    }

    /// A member's shard, on the sink, metrics and turns that all members share.
    fn new_shard(&self, setup: Arc<Setup>, start: Start) -> anyhow::Result<Arc<Shard>> {
        let origin = Origin::new(&setup.settings, "worker")?;
        Ok(Shard::among(setup, start, origin, self.shared.clone()))
    }

    /// Each member takes it in at its next tick.
    pub fn reconfigure(&self, reloaded: Result<&Loaded, &ConfigError>) {
        match reloaded.map(HubConfig::new) {
            Ok(Ok(config)) => {
                *self.config.lock() = config;
                *self.overview.lock() = None;
                self.reconfigured.notify_waiters();
            }
            Ok(Err(error)) => tracing::error!("the last good config stays in use: {error:#}"),
            Err(error) => {
                for shard in self.members().iter().filter_map(|member| member.shard()) {
                    shard.note_refused_config(&error.0);
                }
            }
        }
    }

    fn directory(&self) -> RwLockReadGuard<'_, Directory> {
        self.directory.read_recursive()
    }

    pub fn is_directory_read(&self) -> bool {
        self.is_directory_read.load(Ordering::Acquire)
    }

    pub fn is_ready(&self) -> bool {
        self.is_directory_read() && !self.draining.is_cancelled()
    }

    pub fn overview(&self) -> Arc<Overview> {
        let config = self.config();
        let with_topic = self.placing.lock().with_topic.clone();
        let mut cached = self.overview.lock();
        if let Some((_, overview)) = cached.as_ref().filter(|(made_at, _)| made_at.elapsed() < OVERVIEW_LASTS) {
            return overview.clone();
        }
        let setup = &config.loaded.setup;
        let overview = Overview::new(&self.directory(), with_topic.as_deref(), &config.fleet, setup, records::now());
        cached.insert((Instant::now(), overview.into())).1.clone()
    }

    fn members(&self) -> Vec<Arc<Member>> {
        self.placing.lock().members.values().cloned().collect()
    }

    fn confirmed_until(&self) -> Option<Instant> {
        self.placing.lock().confirmed_until
    }

    /// Whether the clusters that are placed here are still so, as opposed to after a freeze or out of Kafka's reach.
    fn is_confirmed(&self) -> bool {
        self.confirmed_until() > Some(Instant::now())
    }

    fn is_coordinator(&self) -> bool {
        self.is_directory_read() && self.is_confirmed() && self.placing.lock().holds_directory
    }

    pub fn locate(&self, cluster: &str) -> Whereabouts {
        let member = self.placing.lock().members.get(cluster).cloned();
        if let Some(shard) = member.filter(|member| member.is_placed()).and_then(|member| member.shard()) {
            return Whereabouts::Here(shard);
        }
        let overview = self.overview();
        let Some(view) = overview.clusters.get(cluster) else {
            let unread = Whereabouts::Unavailable("the directory topic has not been read yet".to_owned());
            return if self.is_directory_read() { Whereabouts::Unknown } else { unread };
        };
        let reason = view.reason.clone().unwrap_or_default();
        match &view.owner {
            _ if view.state == ClusterState::Failed => Whereabouts::Unavailable(format!("it is FAILED: {reason}")),
            Some(owner) if *owner != self.url => Whereabouts::Elsewhere(owner.clone()),
            Some(_) => Whereabouts::Unavailable("it is starting, or moving to another replica".to_owned()),
            None => Whereabouts::Unavailable(reason),
        }
    }

    /// Appends to the directory topic. The directory has it once it has been read back.
    async fn write(&self, entry: Entry) -> Result<(), AppendError> {
        let Some(kafka) = &self.kafka else {
            self.directory.write().apply(entry);
            return Ok(());
        };
        let written = kafka.append_in_order(&self.config().fleet.directory_topic.0, &entry.to_record()).await;
        if let Err(error) = &written
            && self.write_log.is_due()
        {
            tracing::error!("the directory cannot be written: {}; still trying", error.cause);
        }
        written
    }

    async fn show_signs_of_life(self: Arc<Self>) {
        const EVERY: Duration = Duration::from_secs(5);
        loop {
            self.write_heartbeat(false).await;
            tokio::time::sleep(EVERY).await;
        }
    }

    async fn write_heartbeat(&self, has_left: bool) {
        let value = Some(Heartbeat { at: records::now(), has_left });
        let _ = self.write(Entry::Heartbeat { replica: self.url.clone(), value }).await;
    }
}
