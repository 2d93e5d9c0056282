//! A hub's gauges: a few for each cluster, and a few for the fleet.

use std::collections::BTreeMap;

use prometheus::proto::MetricFamily;
use strum::IntoEnumIterator;

use super::{ClusterState, ClusterView, Hub, Overview};
use crate::telemetry::Gauges;

impl Hub {
    pub fn gather_metrics(&self) -> Vec<MetricFamily> {
        let gauges = Gauges::default();
        let members = self.members();
        let shards = members.iter().filter_map(|member| member.shard());
        gauges.set("results_pending", "Results that wait for the sink.", shards.map(|it| it.results.pending()).sum());
        let is_paused = self.config().loaded.setup.settings.cluster.paused;
        gauges.set("paused", "1 while cluster.paused is set.", is_paused.into());
        gauges.set(
            "fleet_directory_read",
            "1 once this replica has read the directory topic.",
            self.is_directory_read().into(),
        );
        let owned = members.iter().filter(|member| member.is_placed()).count();
        gauges.set("fleet_clusters_owned", "Clusters that are placed on this replica.", owned);
        if self.is_directory_read() {
            let overview = self.overview();
            measure_fleet(&overview, &gauges);
            let is_coordinator = self.is_coordinator();
            let is_own = |view: &ClusterView| view.owner.as_ref().map_or(is_coordinator, |owner| *owner == self.url);
            measure_clusters(&overview.clusters.iter().filter(|(_, view)| is_own(view)).collect::<Vec<_>>(), &gauges);
        }
        [gauges.gather(), self.shared.metrics.gather()].concat()
    }
}

fn label_of(state: ClusterState) -> String {
    <&str>::from(state).to_owned()
}

fn measure_fleet(overview: &Overview, gauges: &Gauges) {
    let in_state = |state| overview.clusters.values().filter(|view| view.state == state).count();
    let states = ClusterState::iter().map(|state| ([label_of(state)], in_state(state)));
    gauges.set_each(
        "fleet_clusters",
        "Clusters in the directory, by their state. The same on every replica.",
        ["state"],
        states,
    );
    let unwritten = overview.clusters.values().filter(|view| view.lacks_writer() && view.state == ClusterState::Live);
    let help = "Live clusters with write access of which the hub is not the writer. The same on every replica.";
    gauges.set("fleet_clusters_unwritten", help, unwritten.count());
    let held = overview.deletions.iter().map(|(planner, tally)| ([planner.clone()], tally.held.len()));
    let help = "Clusters in which the fleet's brake holds deletions. The same on every replica.";
    gauges.set_each("fleet_deletions_held", help, ["planner"], held.filter(|(_, clusters)| *clusters > 0));
    let mut in_rollouts = BTreeMap::new();
    for rollout in &overview.rollouts {
        for participant in &rollout.clusters {
            *in_rollouts.entry([rollout.name.clone(), participant.state().to_owned()]).or_default() += 1;
        }
    }
    let help = "Clusters, by where each rollout stands in them: as in `rollout_state`, or `awaiting_clusters` or \
                `unknown`. The same on every replica.";
    gauges.set_each("fleet_rollout_clusters", help, ["planner", "state"], in_rollouts);
}

fn measure_clusters(clusters: &[(&String, &ClusterView)], gauges: &Gauges) {
    let states = clusters.iter().map(|(name, view)| ([(*name).clone(), label_of(view.state)], 1));
    gauges.set_each(
        "cluster_state",
        "1 for each cluster's state: `live`, `catching_up`, `stale` or `failed`.",
        ["cluster", "state"],
        states,
    );
    let set = |metric: &str, help: &str, value_of: fn(&ClusterView) -> Option<usize>| {
        let series = clusters.iter().filter_map(|(name, view)| Some(([(*name).clone()], value_of(view)?)));
        gauges.set_each(metric, help, ["cluster"], series);
    };
    set("cluster_objects", "Objects in each cluster's mirror.", |view| Some(view.summary.counts.objects));
    set("cluster_attention_needed", "Each cluster's verdicts that ask somebody to act.", |view| Some(view.attention()));
    set("cluster_last_event_timestamp_seconds", "When each cluster last sent a readable event.", |view| {
        usize::try_from(view.summary.last_event? / 1000).ok()
    });
}
