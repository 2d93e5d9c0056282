//! The fleet at one moment, as every replica works it out from the directory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::brake::{self, Tally};
use super::directory::Directory;
use super::records::{Phase, Summary};
use super::rollouts::{self, FleetRollout};
use crate::engine::Setup;
use crate::settings::{Access, Fleet};

/// A replica whose last heartbeat is older than this is asked nothing. It allows for clocks that differ a little.
const SILENT_REPLICA_MILLIS: i64 = 20_000;
/// For so long after its owner's last heartbeat, a cluster counts as moving.
const MOVING_MILLIS: i64 = 60_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum ClusterState {
    Live,
    CatchingUp,
    Stale,
    Failed,
}

pub struct ClusterView {
    pub summary: Arc<Summary>,
    pub state: ClusterState,
    pub reason: Option<String>,
    /// None if no replica is known to hold it.
    pub owner: Option<String>,
    /// With write access: since when the hub has not been its writer.
    pub not_writing_since: Option<i64>,
}

#[derive(Default)]
pub struct Overview {
    pub clusters: BTreeMap<String, ClusterView>,
    pub rollouts: Vec<FleetRollout>,
    /// By planner.
    pub deletions: BTreeMap<String, Tally>,
}

impl Overview {
    /// `with_topic` has the clusters whose topics exist, and is None until Kafka has said.
    pub fn new(
        directory: &Directory,
        with_topic: Option<&BTreeSet<String>>,
        fleet: &Fleet,
        setup: &Setup,
        now: i64,
    ) -> Self {
        let mut clusters = BTreeMap::new();
        for (name, summary) in &directory.summaries {
            let has_topic = with_topic.is_none_or(|all| all.contains(name));
            clusters.insert(name.clone(), ClusterView::new(summary, has_topic, directory, fleet, now));
        }
        for name in with_topic.into_iter().flatten().filter(|name| !directory.forgotten.contains_key(*name)) {
            clusters.entry(name.clone()).or_insert_with(|| ClusterView::unreported(now));
        }
        let deletions = brake::tally(&clusters, &setup.settings.cluster.approved_deletes, now);
        Self { rollouts: rollouts::survey(&clusters, fleet, setup, now), deletions, clusters }
    }
}

impl ClusterView {
    fn unreported(now: i64) -> Self {
        let reason = Some("no replica has reported on it yet".to_owned());
        Self {
            summary: Arc::default(),
            state: ClusterState::CatchingUp,
            reason,
            owner: None,
            not_writing_since: Some(now),
        }
    }

    fn new(summary: &Arc<Summary>, has_topic: bool, directory: &Directory, fleet: &Fleet, now: i64) -> Self {
        let heartbeat = directory.replicas.get(&summary.owner).copied().unwrap_or_default();
        let is_owned = has_topic && !heartbeat.has_left && now - heartbeat.at < SILENT_REPLICA_MILLIS;
        let stale_after = fleet.stale_after.0;
        let is_silent = now - summary.last_event.unwrap_or(summary.first_seen) > stale_after.as_millis() as i64;
        let because = |state, reason: &str| (state, Some(reason.to_owned()));
        let (state, reason) = match summary.phase {
            _ if !has_topic => because(ClusterState::Stale, "its topic is gone"),
            Phase::Failed => (ClusterState::Failed, summary.reason.clone()),
            _ if !is_owned && now - heartbeat.at > MOVING_MILLIS => because(ClusterState::Stale, "no replica holds it"),
            Phase::Unreachable => (ClusterState::Stale, summary.reason.clone()),
            _ if is_silent && (summary.phase == Phase::Live || summary.last_event.is_some()) => {
                let limit = humantime::format_duration(stale_after);
                because(ClusterState::Stale, &format!("it has sent nothing for over {limit}; check its relay"))
            }
            _ if !is_owned => because(ClusterState::CatchingUp, "it is moving to another replica"),
            Phase::CatchingUp => (ClusterState::CatchingUp, summary.reason.clone()),
            Phase::Live => (ClusterState::Live, summary.reason.clone()),
        };
        let unowned_since = if has_topic { heartbeat.at } else { 0 };
        Self {
            summary: summary.clone(),
            state,
            reason,
            owner: is_owned.then(|| summary.owner.clone()),
            not_writing_since: if is_owned { summary.not_writing_since } else { Some(unowned_since) },
        }
    }

    pub fn lacks_writer(&self) -> bool {
        self.summary.access == Access::Write && self.not_writing_since.is_some()
    }

    /// In RFC 3339.
    pub fn last_event(&self) -> Option<String> {
        let time = chrono::DateTime::from_timestamp_millis(self.summary.last_event?)?;
        Some(time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
    }

    pub fn attention(&self) -> usize {
        self.summary.counts.attention.iter().map(|of_reason| of_reason.count).sum()
    }
}
