//! The process: its shards, of which there is one, and what they have in common. That is Kafka, the elections,
//! Backstage and the config file.

mod backstage;
mod election;
mod group;
mod mandate;
mod reload;
mod revision;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use prometheus::proto::MetricFamily;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use reload::{Loaded, Reloader};

use crate::backstage::Backstage;
use crate::cluster::Cluster;
use crate::kafka::Kafka;
use crate::policy::ConfigError;
use crate::publish::{Origin, Sink};
use crate::settings::{Access, ProcessSettings};
use crate::shard::{Shard, Start};
use crate::telemetry::{Gauges, process_metrics, register_at_zero};
use election::Candidate;
use mandate::Mandate;
use revision::Revision;

/// Why a revision that Knative routes nothing to refuses events, and does not serve the catalog's feed.
pub const SUPERSEDED: &str = "this revision does not get the events; ask again, to reach the one that does";
/// How long a stop waits for the Kafka group to take note.
const LEAVE_WITHIN: Duration = Duration::from_secs(5);

pub struct Fleet {
    shard: Arc<Shard>,
    pub kafka: Option<Arc<Kafka>>,
    backstage: Option<Arc<Backstage>>,
    /// Set at the start, if Knative Serving runs this process.
    revision: OnceLock<Arc<Revision>>,
    /// Cancelled when the process begins to stop, after which nothing more is read from Kafka.
    draining: CancellationToken,
}

/// The tasks that keep this process in the election.
pub struct Candidacy {
    standing: StoppableTask,
    membership: Option<StoppableTask>,
}

struct StoppableTask {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl StoppableTask {
    async fn stop(self) {
        self.stop.cancel();
        let _ = tokio::time::timeout(LEAVE_WITHIN, self.task).await;
    }
}

impl Fleet {
    /// Sets up every client that the config asks for. It makes no request, since any of the servers may be down.
    pub async fn connect(loaded: &Loaded) -> anyhow::Result<Arc<Self>> {
        let settings = &loaded.setup.settings;
        let kafka = Kafka::connect(&loaded.config.process.kafka)?;
        let sink = sink_for_results(&loaded.config.process, kafka.as_ref())?;
        let origin = Origin::new(settings, "worker")?;
        let backstage = Backstage::new(&settings.catalog)?;
        let start = match settings.cluster.access {
            Access::Read | Access::Write => Start::Listing(Cluster::connect(settings).await?.into()),
            Access::None if kafka.is_some() => Start::History,
            Access::None => Start::Events,
        };
        Ok(Self::new(Shard::new(loaded.setup.clone(), start, origin, sink), kafka, backstage))
    }

    /// Talks to no server, whatever the config says, and prints its results.
    pub fn unconnected(loaded: &Loaded) -> anyhow::Result<Arc<Self>> {
        let origin = Origin::new(&loaded.setup.settings, "worker")?;
        Ok(Self::new(Shard::new(loaded.setup.clone(), Start::Events, origin, Sink::Stdout), None, None))
    }

    fn new(shard: Arc<Shard>, kafka: Option<Arc<Kafka>>, backstage: Option<Backstage>) -> Arc<Self> {
        let metrics = process_metrics();
        register_at_zero(&metrics.reloads, [["loaded"], ["refused"]]);
        register_at_zero(&metrics.subscriptions_dropped, [["slow"], ["forbidden"], ["error"]]);
        if kafka.as_ref().is_some_and(|kafka| kafka.config.dead_letter_topic.is_some()) {
            register_at_zero(&metrics.dead_letters, [["sent"], ["withheld"], ["dropped"]]);
        }
        Arc::new(Self {
            shard,
            kafka,
            backstage: backstage.map(Arc::new),
            revision: OnceLock::new(),
            draining: CancellationToken::new(),
        })
    }

    /// The shard that events and queries go to.
    pub fn shard(&self) -> &Arc<Shard> {
        &self.shard
    }

    /// Enters the election, and starts the shard's clock and the talk with Backstage.
    pub async fn start(&self) -> anyhow::Result<Candidacy> {
        let candidacy = self.enter_election().await?;
        tokio::spawn(self.shard.clone().keep_time());
        if let Some(backstage) = &self.backstage {
            tokio::spawn(backstage::talk_to(backstage.clone(), self.shard.clone()));
        }
        Ok(candidacy)
    }

    async fn enter_election(&self) -> anyhow::Result<Candidacy> {
        let revision = Revision::follow(&self.shard).await;
        if let Some(revision) = &revision {
            self.revision.get_or_init(|| revision.clone());
        }
        let mandate = Mandate::new(self.shard.clone(), self.kafka.is_some());
        let candidate = Candidate::new(self.shard.clone(), mandate.clone(), revision);
        let mut membership = None;
        if let Some(kafka) = &self.kafka {
            let caught_up = group::read_topic(self.shard.clone(), kafka.clone(), self.draining.clone()).await?;
            let member = group::member(&self.shard, kafka.clone(), mandate, caught_up)?;
            let stop = CancellationToken::new();
            let task = group::join(member, candidate.is_in_group.clone(), stop.clone());
            membership = Some(StoppableTask { stop, task });
        }
        let stop = CancellationToken::new();
        let task = candidate.stand(stop.clone()).await;
        Ok(Candidacy { standing: StoppableTask { stop, task }, membership })
    }

    /// Drains the shard, and only then lets another process take over. The Lease is free before the group elects.
    pub async fn stop(&self, candidacy: Candidacy) {
        self.draining.cancel();
        self.shard.drain().await;
        candidacy.standing.stop().await;
        if let Some(membership) = candidacy.membership {
            membership.stop().await;
        }
    }

    pub fn reconfigure(&self, reloaded: Result<&Loaded, &ConfigError>) {
        match reloaded {
            Ok(loaded) => self.shard.reconfigure(loaded.setup.clone()),
            Err(error) => self.shard.note_refused_config(&error.0),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.shard.snapshot().is_ready && !self.is_superseded()
    }

    /// Whether Knative has routed events to this revision, and now routes them to another.
    pub fn is_superseded(&self) -> bool {
        self.revision.get().is_some_and(|revision| revision.is_superseded())
    }

    /// False for a revision whose mirror only its resyncs keep up.
    pub fn gets_events(&self) -> bool {
        self.revision.get().is_none_or(|revision| revision.gets_events())
    }

    pub async fn gather_metrics(&self) -> Vec<MetricFamily> {
        let gauges = Gauges::default();
        if let Some(kafka) = &self.kafka {
            gauges.set("kafka_lag", "Records in the topic that are not yet in the mirror.", kafka.lag());
        }
        [gauges.gather(), self.shard.gather_metrics().await].concat()
    }
}

/// The HTTP sink if there is one, or else the results topic, or else stdout.
fn sink_for_results(settings: &ProcessSettings, kafka: Option<&Arc<Kafka>>) -> anyhow::Result<Sink> {
    if let Some(sink) = Sink::http(settings.results.sink.as_ref(), settings.results.token_file.as_deref())? {
        return Ok(sink);
    }
    Ok(match (kafka, &settings.kafka.results_topic) {
        (Some(kafka), Some(topic)) => Sink::Kafka(kafka.clone(), topic.0.clone()),
        _ => Sink::Stdout,
    })
}
