//! A worker of one cluster: its shard, Kafka, the election and Backstage.

use std::sync::{Arc, OnceLock};

use prometheus::proto::MetricFamily;
use tokio_util::sync::CancellationToken;

use super::election::{Candidate, LeaseNeed};
use super::mandate::Mandate;
use super::revision::Revision;
use super::{Loaded, StoppableTask, backstage, group, register_process_series, sink_for_results};
use crate::backstage::Backstage;
use crate::cluster::Cluster;
use crate::kafka::Kafka;
use crate::policy::ConfigError;
use crate::publish::{Origin, Sink};
use crate::settings::Access;
use crate::shard::{DRAIN, Shard, Start};
use crate::telemetry::Gauges;

/// Why a revision that Knative routes nothing to refuses events, and does not serve the catalog's feed.
pub const SUPERSEDED: &str = "this revision does not get the events; ask again, to reach the one that does";

pub struct Standalone {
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

impl Standalone {
    /// Sets up every client that the config asks for. It makes no request, since any of the servers may be down.
    pub async fn connect(loaded: &Loaded) -> anyhow::Result<Arc<Self>> {
        let settings = &loaded.setup.settings;
        let kafka = Kafka::connect(&loaded.config.process.kafka)?;
        let sink = sink_for_results(&loaded.config.process, kafka.as_ref())?;
        let origin = Origin::new(settings, "worker")?;
        let backstage = Backstage::new(&settings.catalog)?;
        let start = match settings.cluster.access {
            Access::Read | Access::Write => Start::Listing(Cluster::connect(settings).await?.into()),
            Access::None if kafka.is_some() => Start::History { is_ordered: false },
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
        register_process_series(kafka.as_deref());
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
        let candidate = Candidate::new(self.shard.clone(), mandate.clone(), revision, LeaseNeed::UnlessForbidden);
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
        self.shard.drain(DRAIN).await;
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
