//! The process: its shards, of which there is one, and what they have in common. That is Kafka, the elections,
//! Backstage and the config file.

mod backstage;
mod group;
mod lease;
mod reload;

use std::sync::Arc;

use prometheus::proto::MetricFamily;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use reload::{Loaded, Reloader};

use crate::backstage::Backstage;
use crate::cluster::Cluster;
use crate::engine::Input;
use crate::kafka::Kafka;
use crate::protocol::State;
use crate::publish::{Origin, Sink};
use crate::settings::{Access, ProcessSettings};
use crate::shard::{Shard, Start};
use crate::telemetry::{Gauges, process_metrics, register_at_zero};

pub struct Fleet {
    shard: Arc<Shard>,
    pub kafka: Option<Arc<Kafka>>,
    backstage: Option<Arc<Backstage>>,
    /// Cancelled when the process begins to stop, after which nothing more is read from Kafka.
    draining: CancellationToken,
    /// Cancelled once the shards have drained, which gives up the Lease or leaves the group.
    resigning: CancellationToken,
}

/// The task that keeps this process in the election, if there is one.
pub struct Candidacy(Option<JoinHandle<()>>);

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
            draining: CancellationToken::new(),
            resigning: CancellationToken::new(),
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
        let shard = self.shard.clone();
        let resigning = self.resigning.clone();
        let may_write = shard.snapshot().settings().cluster.access == Access::Write;
        let task = match (&self.kafka, &self.shard.cluster) {
            (Some(kafka), _) => Some(group::join(shard, kafka.clone(), self.draining.clone(), resigning).await?),
            (None, Some(cluster)) if may_write => Some(lease::hold(shard, cluster.clone(), resigning).await),
            (None, _) => {
                shard.step(Input::Lead(State::default(), None));
                None
            }
        };
        Ok(Candidacy(task))
    }

    /// Drains the shard, and only then lets another process take over.
    pub async fn stop(&self, Candidacy(task): Candidacy) {
        self.draining.cancel();
        self.shard.drain().await;
        self.resigning.cancel();
        if let Some(task) = task {
            let _ = task.await;
        }
    }

    pub fn reconfigure(&self, loaded: &Loaded) {
        self.shard.reconfigure(loaded.setup.clone());
    }

    pub fn is_ready(&self) -> bool {
        self.shard.snapshot().is_ready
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
