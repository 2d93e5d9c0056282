//! `chandler serve --demo --fleet`: made-up clusters, each a part of the demo's cluster in an engine of its own.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{CLUSTER, feed, quota_revision, settle};
use crate::engine::{Input, Setup};
use crate::fleet::hub::records::{self, Phase, Summary};
use crate::fleet::{Hub, Loaded};
use crate::policy::Source;
use crate::protocol::{Reached, Revision, RolloutProgress, RolloutRecord};
use crate::settings::Fleet;
use crate::shard::Shard;

const HOUR_MILLIS: i64 = 3_600_000;

struct MadeUp {
    name: &'static str,
    /// The namespaces of the demo's cluster that this one does not have.
    lacks: &'static [&'static str],
    story: Story,
}

#[derive(Clone, Copy)]
enum Story {
    /// The rollout's first wave has passed here.
    Passed,
    /// Its second wave is soaking here.
    Soaking,
    /// No wave has reached it yet.
    Waiting,
    Silent,
    TooLarge,
}

const CLUSTERS: [MadeUp; 6] = [
    MadeUp { name: "dev", lacks: &["payments", "reporting", "shipping"], story: Story::Passed },
    MadeUp { name: "staging", lacks: &["payments", "reporting"], story: Story::Soaking },
    MadeUp { name: "prod-eu", lacks: &[], story: Story::Waiting },
    MadeUp { name: "prod-us", lacks: &["sandbox", "shipping"], story: Story::Waiting },
    MadeUp { name: "edge-oslo", lacks: &["sandbox", "storefront", "payments", "reporting"], story: Story::Silent },
    MadeUp { name: "load-test", lacks: &["payments", "reporting", "shipping"], story: Story::TooLarge },
];

/// The fleet's config, for whoever gives it none.
pub fn config() -> Source {
    config_with("50")
}

fn config_with(pods: &str) -> Source {
    Source { name: "demo".to_owned(), text: include_str!("fleet.yaml").replace("$PODS", pods) }
}

/// Gives the hub its clusters. They have the rollout only if it runs by the demo's own rule.
pub fn run(hub: &Hub, address: SocketAddr, ops: SocketAddr) -> anyhow::Result<()> {
    let config = hub.config();
    let [before, after] = ["20", "50"].map(|pods| quota_revision(&Loaded::new(config_with(pods)).ok()?.setup));
    let completed = if after == quota_revision(&config.loaded.setup) { before } else { None };
    for cluster in &CLUSTERS {
        let fill = |shard: &Arc<Shard>| cluster.fill(shard, completed.clone());
        hub.show(cluster.name, fill, |summary| cluster.adjust(summary, &config.fleet))?;
    }
    tracing::info!("demo: {} made-up clusters. See also http://{ops}/catalog-info.yaml and /metrics", CLUSTERS.len());
    tracing::info!("The console is at http://{address}/ until you press Ctrl-C");
    Ok(())
}

impl MadeUp {
    fn fill(&self, shard: &Arc<Shard>, completed: Option<Revision>) {
        let documents: Vec<&str> = CLUSTER.split_inclusive("---\n").filter(|document| self.has(document)).collect();
        feed(shard, &documents.concat());
        shard.step(Input::Replayed);
        let setup = shard.engine().setup().clone();
        if let Some(staged) = self.staged_setup(&setup, completed) {
            shard.step(Input::StagedSetup(staged));
        }
        settle(shard);
    }

    fn has(&self, document: &str) -> bool {
        let key = if document.contains("\nkind: Namespace\n") { "name" } else { "namespace" };
        !self.lacks.iter().any(|namespace| document.contains(&format!("\n  {key}: {namespace}\n")))
    }

    fn staged_setup(&self, setup: &Arc<Setup>, completed: Option<Revision>) -> Option<Arc<Setup>> {
        let begun =
            RolloutProgress { revision: quota_revision(setup)?.id, waves_begun: 2, ..RolloutProgress::default() };
        let reached = Reached { cluster: true, ..Reached::default() };
        let progress = match self.story {
            Story::Passed => RolloutProgress { reached, awaits_clusters: true, ..begun },
            Story::Soaking => RolloutProgress { reached, has_changes: true, soak_from: Some(records::now()), ..begun },
            Story::Waiting => RolloutProgress { awaits_clusters: true, ..begun },
            Story::Silent | Story::TooLarge => return None,
        };
        let record = RolloutRecord { completed: Some(completed?), progress: Some(progress) };
        Some(setup.staged(&[("quota".to_owned(), record)].into()))
    }

    fn adjust(&self, summary: &mut Summary, fleet: &Fleet) {
        match self.story {
            Story::Passed | Story::Soaking | Story::Waiting => {}
            Story::Silent => {
                summary.last_event = Some(records::now() - fleet.stale_after.0.as_millis() as i64 - 2 * HOUR_MILLIS);
            }
            Story::TooLarge => {
                summary.phase = Phase::Failed;
                summary.reason =
                    Some(format!("it has more than {} objects, which is fleet.maxObjects", fleet.max_objects));
                summary.counts.objects = fleet.max_objects.saturating_add(1);
                summary.is_complete = false;
            }
        }
    }
}
