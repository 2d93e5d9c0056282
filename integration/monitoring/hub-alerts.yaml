# As alerts.yaml, for a hub of two replicas. The one alert that fires names the case's `cluster`, or else none.
healthy:
  up{}: 1x70
  up{instance="two"}: 1x70
  process_start_time_seconds{}: "0x70"
  chandler_paused{}: "0x70"
  chandler_config_valid{}: 1x70
  chandler_events_total{outcome="applied"}: 0+60x70
  chandler_resync_repairs_total{kind="namespaces"}: 0+1x70
  chandler_results_pending{}: 5x70
  chandler_results_total{outcome="delivered"}: 0+60x70
  chandler_fleet_directory_read{}: 1x70
  chandler_fleet_directory_read{instance="two"}: 1x70
  chandler_fleet_clusters{state="live"}: 1000x70
  chandler_fleet_clusters{state="catching_up"}: "0x70"
  chandler_fleet_clusters{state="stale"}: "0x70"
  chandler_fleet_clusters{state="failed"}: "0x70"
  chandler_cluster_state{cluster="well",state="live"}: 1x70
  # A member's relay, seen by the same Prometheus under the same namespace.
  up{job="chandler-relay"}: 1x70

cases:
  # It has no writer and no last event of its own.
  - {alert: ChandlerNoEvents, quiet: [10, 59], series: {}}
  - alert: ChandlerClusterStale
    cluster: lab
    quiet: [13, 24]
    fires: 16
    series:
      chandler_fleet_clusters{state="stale"}: 0x9 1x9 0x9
      chandler_cluster_state{cluster="lab",state="stale"}: _x10 1x9 stale
  # It moves to the other replica, and the alert goes on.
  - alert: ChandlerClusterStale
    cluster: lab
    quiet: [3]
    fires: 13
    series:
      chandler_fleet_clusters{state="stale"}: 1x20
      chandler_cluster_state{cluster="lab",state="stale"}: 1x9 stale
      chandler_cluster_state{cluster="lab",state="stale",instance="two"}: _x11 1x9
  # One outage, one alert: also while the clusters go, and while they come back.
  - alert: ChandlerClusterStale
    quiet: [13, 20, 21, 22, 27]
    fires: 17
    series:
      chandler_fleet_clusters{state="stale"}: 0x8 1 1000x9 0x9
      chandler_cluster_state{cluster="first",state="stale"}: _x9 1x10 stale
      chandler_cluster_state{cluster="*",state="stale"}: _x10 1x9 stale
  # No replica reports its name.
  - alert: ChandlerClusterStale
    quiet: [13, 21]
    fires: 16
    series:
      chandler_fleet_clusters{state="stale"}: 0x9 1x9 0x9
  - alert: ChandlerClusterFailed
    cluster: lab
    quiet: [13, 24]
    fires: 16
    series:
      chandler_fleet_clusters{state="failed"}: 0x9 1x9 0x9
      chandler_cluster_state{cluster="lab",state="failed"}: _x10 1x9 stale
  - alert: ChandlerClusterFailed
    quiet: [13, 21]
    fires: 16
    series:
      chandler_fleet_clusters{state="failed"}: 0x9 1000x9 0x9
      chandler_cluster_state{cluster="*",state="failed"}: _x10 1x9 stale
  - alert: ChandlerClusterCatchingUp
    cluster: lab
    quiet: [19, 34]
    fires: 22
    series:
      chandler_fleet_clusters{state="catching_up"}: 1x29 0x9
      chandler_cluster_state{cluster="lab",state="catching_up"}: 1x29 stale
  # The hub has restarted, and replays every cluster.
  - alert: ChandlerClusterCatchingUp
    quiet: [9, 12, 25]
    series:
      chandler_fleet_clusters{state="catching_up"}: 1000x9 0x20
      chandler_cluster_state{cluster="*",state="catching_up"}: 1x9 stale
  - alert: ChandlerFleetNotWriting
    quiet: [12, 30]
    fires: 17
    series:
      chandler_fleet_clusters_unwritten{}: "0x4 2x15 0x50"
  - alert: ChandlerFleetDeletionsHeld
    quiet: [4, 11]
    fires: 7
    series:
      chandler_fleet_deletions_held{planner="quota"}: _x5 900x4 stale
      chandler_fleet_deletions_held{planner="quota",instance="two"}: _x5 900x4 stale
  - alert: ChandlerFleetRolloutFailed
    quiet: [9, 21]
    fires: 12
    series:
      chandler_fleet_rollout_clusters{planner="quota",state="awaiting_clusters"}: 990x30
      chandler_fleet_rollout_clusters{planner="quota",state="failed"}: 0x9 10x9 0x9
  - alert: ChandlerDirectoryUnread
    quiet: [4, 11]
    fires: 6
    series:
      chandler_fleet_directory_read{instance="two"}: 0x9 1x9
  - alert: ChandlerFleetAttentionNeeded
    quiet: [59, 66]
    fires: 61
    series:
      chandler_cluster_attention_needed{cluster="*"}: 2x64 0x5
