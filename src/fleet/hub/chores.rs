//! What one replica does for the whole fleet. It is the one that holds the directory topic's last partition.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::member::TICK;
use super::records::{self, Entry, Forgetting};
use super::tenure::IDLE_TICK;
use super::{ClusterState, Hub};
use crate::engine::Input;
use crate::object::name::counted;
use crate::protocol::State;
use crate::shard::{HAND_OVER_WITHIN, Start};

/// How long a new directory waits for its clusters' first reports, before the feed is served without some.
const FIRST_REPORTS_WITHIN: Duration = Duration::from_mins(2);
const FORGET_REPLICA_AFTER_MILLIS: i64 = 3_600_000;
/// The least time between two lines about one planner's held deletions. An earlier line's approval stays valid.
const LOG_HOLD_EVERY: Duration = Duration::from_secs(5);
const ANNOUNCE_WITHIN: Duration = Duration::from_secs(10);

/// Runs for ever.
pub async fn run(hub: Arc<Hub>) {
    let mut unready_since = None;
    let mut logged_holds = BTreeMap::new();
    loop {
        sleep(TICK).await;
        if !hub.is_coordinator() {
            unready_since = None;
            continue;
        }
        declare_ready(&hub, &mut unready_since).await;
        log_holds(&hub, &mut logged_holds);
        forget_old_replicas(&hub).await;
        let owed =
            hub.directory().forgotten.iter().find(|(_, it)| !it.is_announced).map(|(a, b)| (a.clone(), b.clone()));
        if let Some((cluster, forgetting)) = owed {
            let _ = timeout(ANNOUNCE_WITHIN, finish_forgetting(&hub, cluster, forgetting)).await;
        }
    }
}

/// Backstage would delete the entities of every cluster that a new directory has yet to hear of.
async fn declare_ready(hub: &Hub, unready_since: &mut Option<Instant>) {
    if hub.directory().is_ready {
        *unready_since = None;
        return;
    }
    let overview = hub.overview();
    let has_reported = |(name, view): (&String, &super::ClusterView)| {
        let may_have_entities = view.summary.is_complete && hub.config().loaded.setup.settings.catalog.enabled;
        view.state != ClusterState::CatchingUp && (!may_have_entities || hub.directory().entities.contains_key(name))
    };
    let is_overdue = unready_since.get_or_insert_with(Instant::now).elapsed() > FIRST_REPORTS_WITHIN;
    if is_overdue || overview.clusters.iter().all(has_reported) {
        let _ = hub.write(Entry::Ready).await;
    }
}

fn log_holds(hub: &Hub, logged: &mut BTreeMap<String, (String, Instant)>) {
    let overview = hub.overview();
    let held = || overview.deletions.iter().filter(|(_, tally)| !tally.held.is_empty());
    logged.retain(|planner, _| held().any(|(other, _)| other == planner));
    for (planner, tally) in held() {
        let line = format!(
            "{planner} would delete {} in {}, which the fleet's deletion brake holds. \
             `chandler plan --fleet -c CONFIG` lists them. To go ahead, add {} to cluster.approvedDeletes.",
            counted(tally.held.values().sum(), "target"),
            counted(tally.held.len(), "cluster"),
            tally.approval(planner)
        );
        if logged.get(planner).is_none_or(|(last, at)| *last != line && at.elapsed() >= LOG_HOLD_EVERY) {
            tracing::error!("{line}");
            logged.insert(planner.clone(), (line, Instant::now()));
        }
    }
}

async fn forget_old_replicas(hub: &Hub) {
    let limit = records::now() - FORGET_REPLICA_AFTER_MILLIS;
    let old = hub.directory().replicas.iter().find(|(_, heartbeat)| heartbeat.at < limit).map(|(url, _)| url.clone());
    if let Some(replica) = old {
        let _ = hub.write(Entry::Heartbeat { replica, value: None }).await;
    }
}

/// Tells subscribers that nothing is left of the cluster, by a full announcement of nothing. A cluster that has come
/// back makes its own.
async fn finish_forgetting(hub: &Hub, cluster: String, forgetting: Forgetting) -> anyhow::Result<()> {
    // Its owner sees the record within a tick, and may take a moment to send what it has.
    if records::now() - forgetting.at < (IDLE_TICK + HAND_OVER_WITHIN).as_millis() as i64 {
        return Ok(());
    }
    if !hub.directory().summaries.contains_key(&cluster) {
        let setup = hub.config().setup_without_access(&cluster)?;
        let shard = hub.new_shard(setup, Start::Events)?;
        shard.step(Input::Components(Arc::default()));
        shard.step(Input::Replayed);
        shard.lead(State::default(), None);
        let delivered = async {
            while shard.engine().is_announcing_everything() || shard.results.pending() > 0 {
                shard.step(Input::Tick);
                sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! { () = shard.results.clone().deliver() => {}, () = delivered => {} }
        tracing::info!(cluster, "the cluster has been forgotten");
    }
    let _ = hub.write(Entry::Forgetting { cluster, value: Forgetting { is_announced: true, ..forgetting } }).await;
    Ok(())
}
