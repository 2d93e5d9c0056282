//! One stretch of serving a cluster with one shard: from opening its topic until it moves, fails or has to start again.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::folding::{Folder, check_limits};
use super::member::{Member, Serving, TICK};
use super::records::Phase;
use super::report::Reporter;
use super::{Hub, HubConfig};
use crate::cluster::Cluster;
use crate::engine::Input;
use crate::fleet::election::{Candidate, LeaseNeed};
use crate::fleet::mandate::Mandate;
use crate::kafka::Election;
use crate::protocol::State;
use crate::protocol::entity::{CLAIMANT, FormerEntity};
use crate::settings::{Access, MemberEntry};
use crate::shard::{DRAIN, HAND_OVER_WITHIN, Shard, Start};
use crate::syntax::json;

/// How long one cluster may keep others from starting. A hung API server or a long history is soon passed by.
const MAX_START_TURN: Duration = Duration::from_secs(3);
/// How often a cluster is looked at in which nothing happens.
pub const IDLE_TICK: Duration = Duration::from_secs(5);

pub enum Ending {
    /// The cluster is no longer placed here, or the process is stopping.
    Moved,
    Restart,
    /// Something that it needs is missing for now.
    NotStarted(String),
    Failed(String),
}

struct Tenure<'a> {
    hub: &'a Arc<Hub>,
    config: Arc<HubConfig>,
    entry: MemberEntry,
    serving: Serving,
    folder: Arc<Folder>,
    components: Option<Arc<crate::catalog::Directory>>,
}

pub async fn serve(
    hub: &Arc<Hub>,
    member: &Member,
    partitions: i32,
    reporter: &mut Reporter,
    mut moved: Pin<&mut impl Future<Output = ()>>,
) -> Ending {
    let opened = tokio::select! {
        opened = open(hub, &member.name, partitions, reporter) => opened,
        () = moved.as_mut() => return Ending::Moved,
    };
    let (mut tenure, start_turn) = match opened {
        Ok(Some(opened)) => opened,
        Ok(None) => return Ending::Restart,
        Err(error) => return Ending::NotStarted(format!("{error:#}")),
    };
    let shard = tenure.serving.shard.clone();
    *member.serving.lock() = Some(tenure.serving.clone());
    shard.spawn(shard.clone().keep_time());
    shard.spawn(shard.results.clone().deliver());
    let folding = tokio::spawn(tenure.folder.clone().run(shard.clone()).in_current_span());
    let caught_up = tenure.folder.caught_up.clone();
    shard.spawn(async move {
        let _ = timeout(MAX_START_TURN, caught_up.cancelled()).await;
        drop(start_turn);
    });
    let stop_standing = CancellationToken::new();
    let standing = (tenure.entry.access == Access::Write).then(|| {
        let candidate = Candidate::new(shard.clone(), tenure.serving.mandate.clone(), None, LeaseNeed::Always);
        let stop = stop_standing.clone();
        tokio::spawn(async move { candidate.stand(stop).await.await }.in_current_span())
    });

    let ending = tokio::select! {
        biased;
        () = moved => Ending::Moved,
        () = shard.closed() => shard.failure().map_or(Ending::Restart, |reason| Ending::Failed(reason.to_owned())),
        ending = tenure.supervise(reporter) => ending,
    };
    if !shard.is_closed() {
        shard.drain(if hub.draining.is_cancelled() { DRAIN } else { HAND_OVER_WITHIN }).await;
    }
    shard.close();
    *member.serving.lock() = None;
    stop_standing.cancel();
    if let Some(standing) = standing {
        let _ = standing.await;
    }
    // The topic has to be closed before it is opened again.
    let _ = folding.await;
    let Tenure { serving, folder, .. } = tenure;
    let _ = spawn_blocking(move || drop((shard, serving, folder))).await;
    ending
}

/// None if the cluster was forgotten again while it waited for a record.
async fn open<'a>(
    hub: &'a Arc<Hub>,
    name: &str,
    partitions: i32,
    reporter: &mut Reporter,
) -> anyhow::Result<Option<(Tenure<'a>, OwnedSemaphorePermit)>> {
    let (kafka, streams) = hub.kafka.clone().zip(hub.streams.clone()).context("there is no Kafka")?;
    let forgetting = hub.directory().forgotten.get(name).cloned();
    let is_forgotten = reporter.is_dormant;
    // A cluster that cannot be started stays FAILED from one try to the next.
    let has_failed = hub.directory().summaries.get(name).is_some_and(|former| former.phase == Phase::Failed);
    if !has_failed {
        reporter.write().await;
    }
    let mut start_turn = hub.start_turns.clone().acquire_owned().await?;
    let config = hub.config();
    let entry = config.fleet.entry_for(name);
    let topic = config.fleet.topic_of(name);
    let ranges = spawn_blocking({
        let topic = topic.clone();
        move || kafka.offset_ranges(&topic, partitions)
    });
    let ranges = ranges.await??;
    let first_offset = |(partition, range): (usize, &std::ops::Range<i64>)| {
        let forgotten_end = forgetting.as_ref().and_then(|forgetting| forgetting.ends.get(partition));
        match forgotten_end.filter(|end| (range.start..=range.end).contains(end)) {
            // With access, a listing stands for the past.
            _ if entry.access != Access::None && !is_forgotten => range.end,
            Some(end) => *end,
            None => range.start,
        }
    };
    let from: Vec<i64> = ranges.iter().enumerate().map(first_offset).collect();
    let stream = Arc::new(tokio::task::block_in_place(|| streams.open(&topic, &from))?);
    if is_forgotten {
        drop(start_turn);
        while timeout(TICK, stream.has_records()).await.is_err() {
            if reporter.is_forgotten_since() || stream.is_made_anew() {
                return Ok(None);
            }
        }
        reporter.is_dormant = false;
        start_turn = hub.start_turns.clone().acquire_owned().await?;
    }
    let shard = spawn_blocking({
        let (hub, config, entry) = (hub.clone(), config.clone(), entry.clone());
        move || make_shard(&hub, &config, &entry, partitions)
    });
    let shard = shard.await??;
    reporter.take_settings(shard.snapshot().settings());
    let folder = Folder::new(hub.clone(), stream, &from, ranges.iter().map(|range| range.end).collect());
    let serving = Serving { mandate: Mandate::new(shard.clone(), true), shard };
    Ok(Some((Tenure { hub, config, entry, serving, folder, components: None }, start_turn)))
}

fn make_shard(hub: &Hub, config: &HubConfig, entry: &MemberEntry, partitions: i32) -> anyhow::Result<Arc<Shard>> {
    let setup = config.setup_of(&entry.name)?;
    let start = match &entry.kubeconfig {
        Some(path) => Start::Listing(Cluster::of_member(path, &setup.settings, hub.shared.metrics.clone())?.into()),
        None => Start::History { is_ordered: partitions == 1 },
    };
    let shard = hub.new_shard(setup, start)?;
    // A rule's entity that is held now stays as the last owner had it.
    let mut former = Vec::new();
    let packed = hub.directory().entities.get(&entry.name).cloned();
    if let Some(packed) = packed {
        let _ = packed.unpack(|_, entity| {
            former.extend(entity.contains(CLAIMANT).then(|| FormerEntity::parse(json::parse_own(entity))).flatten());
        });
    }
    shard.step(Input::FormerEntities(former));
    Ok(shard)
}

impl Tenure<'_> {
    async fn supervise(&mut self, reporter: &mut Reporter) -> Ending {
        let shard = self.serving.shard.clone();
        loop {
            if reporter.is_forgotten_since() || self.folder.stream.is_made_anew() {
                return Ending::Restart;
            }
            if let Err(ending) = self.follow_config(reporter).await {
                return ending;
            }
            self.follow_backstage().await;
            reporter.summary.last_event = reporter.summary.last_event.max(self.folder.last_event());
            let is_caught_up = self.folder.caught_up.is_cancelled();
            if is_caught_up {
                self.announce_if_elected().await;
                reporter.observe(&shard, self.folder.stream.is_lagging()).await;
            }
            reporter.write().await;
            if !is_caught_up {
                let _ = timeout(TICK, self.folder.caught_up.cancelled()).await;
            } else if self.entry.access != Access::Write && shard.snapshot().is_leading && reporter.has_counted(&shard)
            {
                self.rest().await;
            } else {
                sleep(TICK).await;
            }
        }
    }

    /// A thousand ticks a second would be most of what an idle hub does.
    async fn rest(&self) {
        let began = Instant::now();
        tokio::select! {
            () = sleep(IDLE_TICK) => {}
            () = self.hub.reconfigured.notified() => {}
            () = self.folder.has_folded.notified() => sleep(TICK.saturating_sub(began.elapsed())).await,
        }
    }

    async fn follow_config(&mut self, reporter: &mut Reporter) -> Result<(), Ending> {
        let config = self.hub.config();
        if Arc::ptr_eq(&config, &self.config) {
            return Ok(());
        }
        let entry = config.fleet.entry_for(&self.entry.name);
        let client_of = |it: &MemberEntry| (it.access, it.kubeconfig.clone(), it.namespace.clone());
        if client_of(&entry) != client_of(&self.entry) {
            return Err(Ending::Restart);
        }
        self.config = config.clone();
        let reconfigure = move |shard: &Arc<Shard>| {
            shard.reconfigure(config.setup_of(&entry.name)?);
            check_limits(shard, &config.fleet);
            anyhow::Ok(())
        };
        if let Some(Err(error)) = self.serving.shard.in_turn(reconfigure).await {
            return Err(Ending::Failed(error.to_string()));
        }
        reporter.summary.labels.clone_from(&self.serving.shard.snapshot().settings().cluster.labels);
        Ok(())
    }

    async fn follow_backstage(&mut self) {
        let latest = self.hub.components.lock().clone();
        if let Some(latest) = latest.filter(|it| self.components.as_ref().is_none_or(|known| !Arc::ptr_eq(known, it))) {
            self.components = Some(latest.clone());
            self.serving.shard.in_turn(|shard| shard.step(Input::Components(latest))).await;
        }
    }

    /// A writer's candidate does this, once it has the Lease too.
    async fn announce_if_elected(&self) {
        let Serving { shard, mandate } = self.serving.clone();
        if self.entry.access == Access::Write || shard.snapshot().is_leading {
            return;
        }
        if let Some(until) = self.hub.confirmed_until().filter(|until| *until > Instant::now()) {
            mandate.take_election(Election::Won { until });
            shard.in_turn(move |_| mandate.lead(State::default(), None, &mandate.terms())).await;
        }
    }
}
