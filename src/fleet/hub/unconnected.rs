//! A hub without Kafka, for the demo. Its directory is only in memory.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::member::{Member, Serving, TICK};
use super::records::{self, Entry, PackedEntities, Phase, RolloutStanding, Summary};
use super::report::counts_of;
use super::{ClusterState, Hub};
use crate::fleet::mandate::Mandate;
use crate::fleet::{Loaded, register_process_series};
use crate::publish::Sink;
use crate::shard::{Shard, Start};

impl Hub {
    /// Talks to no server, whatever the config says. It has the clusters that it is given to `show`.
    pub fn unconnected(loaded: &Loaded, listen: SocketAddr) -> anyhow::Result<Arc<Self>> {
        let hub = Arc::new(Self::new(loaded, listen, Sink::Stdout)?);
        register_process_series(None);
        hub.is_directory_read.store(true, Ordering::Release);
        hub.directory.write().apply(Entry::Ready);
        tokio::spawn(hub.clone().show_signs_of_life());
        tokio::spawn(hub.clone().keep_shown_clusters_live());
        Ok(hub)
    }

    /// They send no events, and so would all turn stale.
    async fn keep_shown_clusters_live(self: Arc<Self>) {
        loop {
            tokio::time::sleep(TICK).await;
            for (cluster, view) in self.overview().clusters.iter().filter(|(_, view)| view.state == ClusterState::Live)
            {
                let summary = Summary { last_event: Some(records::now()), ..Summary::clone(&view.summary) };
                let _ = self
                    .write(Entry::Summary { cluster: cluster.clone(), epoch: 0, value: Some(summary.into()) })
                    .await;
            }
        }
    }

    /// For a hub without Kafka: serves a cluster that `fill` feeds, with a summary that `adjust` may change.
    pub fn show(
        &self,
        name: &str,
        fill: impl FnOnce(&Arc<Shard>),
        adjust: impl FnOnce(&mut Summary),
    ) -> anyhow::Result<()> {
        let setup = self.config().setup_without_access(name)?;
        let shard = self.new_shard(setup.clone(), Start::Events)?;
        fill(&shard);
        let engine = shard.engine();
        let rollouts = engine.rollouts(Instant::now());
        let mut summary = Summary {
            owner: self.url.clone(),
            access: self.config().fleet.entry_for(name).access,
            rollouts: rollouts.iter().map(|report| (report.name.clone(), RolloutStanding::of(report))).collect(),
            phase: Phase::Live,
            last_event: Some(records::now()),
            labels: setup.settings.cluster.labels.clone(),
            is_complete: engine.is_complete(),
            counts: counts_of(&engine),
            ..Summary::default()
        };
        adjust(&mut summary);
        let entities = PackedEntities::pack(&engine.catalog().sorted());
        drop(engine);
        let member = Member::new(name);
        member.place(Some(1));
        if summary.phase != Phase::Failed {
            *member.serving.lock() = Some(Serving { mandate: Mandate::new(shard.clone(), false), shard });
        }
        self.placing.lock().members.insert(name.to_owned(), member);
        let mut directory = self.directory.write();
        directory.apply(Entry::Summary { cluster: name.to_owned(), epoch: 0, value: Some(summary.into()) });
        directory.apply(Entry::Entities { cluster: name.to_owned(), epoch: 0, value: Some(entities) });
        drop(directory);
        *self.overview.lock() = None;
        Ok(())
    }
}
