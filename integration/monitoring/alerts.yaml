# Histories for `promtool test rules`, with a sample a minute, in its notation. A case's series are laid over the
# healthy ones. At the minute `fires`, its alert is the only one that fires, and at the `quiet` ones none does.
# Every series is a worker's, unless it names its job.
healthy:
  up{}: 1x200
  process_start_time_seconds{}: "0x200"
  chandler_writer{}: 1x200
  chandler_paused{}: "0x200"
  chandler_config_valid{}: 1x200
  chandler_mirror_complete{}: 1x200
  chandler_kind_state{kind="brokers",state="dormant"}: 1x200
  chandler_last_event_timestamp_seconds{}: 0+60x200
  chandler_events_total{outcome="applied"}: 0+60x200
  chandler_resync_repairs_total{kind="namespaces"}: "0x200"
  chandler_effects_due{}: 5x200
  chandler_effects_total{}: 0+60x200
  chandler_api_requests_total{code="200"}: 0+60x200
  chandler_api_requests_total{code="404"}: 0+60x200
  chandler_results_pending{}: 5x200
  chandler_results_total{outcome="delivered"}: 0+60x200
  up{job="chandler-relay"}: 1x200
  chandler_relay_sink_up{job="chandler-relay"}: 1x200

cases:
  - {alert: ChandlerDown, quiet: [13, 21], fires: 16, series: {"up{}": 1x9 0x9 1x9}}
  # The pod is gone.
  - {alert: ChandlerDown, quiet: [13, 21], fires: 16, series: {"up{}": 1x9 stale _x9 1x9}}
  - {alert: ChandlerNoWriter, quiet: [13, 21], fires: 16, series: {"chandler_writer{}": 1x9 0x9 1x9}}
  - alert: ChandlerRestarting
    quiet: [14, 45]
    fires: 16
    series: {"process_start_time_seconds{}": 0x4 300x4 600x4 900x40}
  # Having no writer is then no news.
  - alert: ChandlerPaused
    quiet: [100, 131]
    fires: 125
    series: {"chandler_paused{}": 1x129 0x9, "chandler_writer{}": 0x129 1x9}
  - {alert: ChandlerConfigRefused, quiet: [13, 21], fires: 16, series: {"chandler_config_valid{}": 1x9 0x9 1x9}}
  - {alert: ChandlerRuleInvalid, quiet: [14, 21], fires: 16, series: {"chandler_rule_objects_invalid{}": 1x19 0x9}}
  - alert: ChandlerPermissionMissing
    quiet: [3, 11]
    fires: 6
    series:
      chandler_permission_missing{verb="list",resource="brokers"}: 1x9 stale
  - {alert: ChandlerMirrorIncomplete, quiet: [14, 21], fires: 16, series: {"chandler_mirror_complete{}": 0x19 1x9}}
  - alert: ChandlerListingFailing
    quiet: [14, 21]
    fires: 16
    series:
      chandler_kind_state{kind="triggers",state="failed"}: 1x19 stale
  - alert: ChandlerListingFailing
    quiet: [14, 21]
    fires: 16
    series:
      chandler_relay_kind_state{job="chandler-relay",kind="triggers",state="forbidden"}: 1x19 stale
  - alert: ChandlerRelayDown
    quiet: [13, 21]
    fires: 16
    series:
      up{job="chandler-relay"}: 1x9 0x9 1x9
  - alert: ChandlerRelayDown
    quiet: [13, 21]
    fires: 16
    series:
      chandler_relay_sink_up{job="chandler-relay"}: 1x9 0x9 1x9
  - alert: ChandlerNoEvents
    quiet: [40, 51]
    fires: 47
    series: {"chandler_last_event_timestamp_seconds{}": 0+60x10 600x38 3000+60x9}
  # None has ever come.
  - alert: ChandlerNoEvents
    quiet: [30, 41]
    fires: 37
    series: {"chandler_last_event_timestamp_seconds{}": _x40 2400+60x9}
  # Without a relay, a quiet cluster sends nothing.
  - alert: ChandlerNoEvents
    quiet: [50]
    series:
      chandler_last_event_timestamp_seconds{}: "0x60"
      up{job="chandler-relay"}: _x60
  - alert: ChandlerEventsLost
    quiet: [35, 56]
    fires: 42
    series:
      chandler_resync_repairs_total{kind="namespaces"}: 0x9 1x9 2x9 3x9 4x30
  # One gap, as from a restart of the source.
  - alert: ChandlerEventsLost
    quiet: [20, 42]
    series:
      chandler_resync_repairs_total{kind="namespaces"}: 0x9 500x50
  # An old revision, which gets no events.
  - alert: ChandlerEventsLost
    quiet: [42]
    series:
      chandler_resync_repairs_total{kind="namespaces",instance="old"}: 0+1x50
      chandler_writer{instance="old"}: "0x50"
  - alert: ChandlerAuditSilent
    quiet: [24, 41]
    fires: 30
    series:
      chandler_last_watched_change_timestamp_seconds{}: 0+60x60
      chandler_last_audit_event_timestamp_seconds{}: 0+60x10 600x28 2400+60x20
  # The worker has restarted since the last audit event.
  - alert: ChandlerAuditSilent
    quiet: [24]
    fires: 30
    series:
      chandler_last_watched_change_timestamp_seconds{}: 0+60x60
      chandler_last_audit_event_timestamp_seconds{}: 0+60x10 stale
  # Nothing changes in the cluster.
  - alert: ChandlerAuditSilent
    quiet: [50]
    series:
      chandler_last_watched_change_timestamp_seconds{}: 600x60
      chandler_last_audit_event_timestamp_seconds{}: 601x60
  # It has no audit events at all.
  - {alert: ChandlerAuditSilent, quiet: [50], series: {"chandler_last_watched_change_timestamp_seconds{}": 0+60x60}}
  - alert: ChandlerRolloutFailed
    quiet: [9, 21]
    fires: 12
    series:
      chandler_rollout_state{planner="quota",state="soaking"}: 1x9 stale _x9 1x9
      chandler_rollout_state{planner="quota",state="failed"}: _x10 1x9 stale
  - alert: ChandlerRolloutStalled
    quiet: [25, 45]
    fires: 35
    series:
      chandler_rollout_state{planner="quota",state="writing"}: 1x39 stale
      chandler_rollout_state{planner="other",state="awaiting_approval"}: 1x50
  - alert: ChandlerBrokersNotReady
    quiet: [13, 21]
    fires: 16
    series:
      chandler_attention_needed{planner="brokers",reason="NotReady"}: _x10 2x9 stale
  - alert: ChandlerEventsRefused
    quiet: [14, 27]
    fires: 18
    series:
      chandler_events_total{outcome="unauthorized"}: 0+1x20 20x9
  - {alert: ChandlerKafkaLag, quiet: [18, 26], fires: 21, series: {"chandler_kafka_lag{}": 900x9 5000x14 0x9}}
  - alert: ChandlerKafkaErrors
    quiet: [9, 27]
    fires: 13
    series:
      chandler_kafka_errors_total{code="AllBrokersDown"}: 0+9x20 180x9
  - alert: ChandlerDeletionsHeld
    quiet: [4, 11]
    fires: 7
    series:
      chandler_deletions_held{planner="brokers"}: _x5 200x4 stale
  - {alert: ChandlerEffectsFailing, quiet: [14, 21], fires: 16, series: {"chandler_effects_failing{}": 2x19 0x9}}
  # One team has its own matters throughout: a quota, a Secret that it has not granted, and a webhook that answers 429.
  - alert: ChandlerEffectsFailing
    quiet: [20, 44]
    fires: 46
    series:
      chandler_effects_failing{}: 3x29 4x29
      chandler_effects_failing_for_teams{}: 3x59
      chandler_permission_missing{verb="get",resource="secrets"}: 1x59
      chandler_permission_missing_for_teams{verb="get",resource="secrets"}: 1x59
      chandler_api_requests_total{code="429"}: 0+60x59
      chandler_webhook_throttles_total{}: 0+60x59
  - {alert: ChandlerEffectsStalled, quiet: [20, 32], fires: 27, series: {"chandler_effects_total{}": 0+1x10 10x18 11+1x9}}
  - alert: ChandlerEffectsSlow
    quiet: [14, 27]
    fires: 18
    series:
      chandler_effect_latency_seconds_bucket{le="30"}: 0+5x20 110+10x9
      chandler_effect_latency_seconds_bucket{le="120"}: 0+10x30
      chandler_effect_latency_seconds_bucket{le="+Inf"}: 0+10x30
  - alert: ChandlerApiErrors
    quiet: [9, 27]
    fires: 13
    series:
      chandler_api_requests_total{code="503"}: 0+60x20 1201+1x9
  - alert: ChandlerResultsStuck
    quiet: [20, 32]
    fires: 27
    series:
      chandler_results_total{outcome="delivered"}: 0+1x10 10x18 11+1x9
  - alert: ChandlerResultsLost
    quiet: [9, 42]
    fires: 11
    series:
      chandler_results_total{outcome="refused"}: 0x9 1x40
  - alert: ChandlerBackstageFailing
    quiet: [14, 24]
    fires: 18
    series:
      chandler_backstage_requests_total{call="components",outcome="failed"}: 0+1x30
      chandler_backstage_requests_total{call="components",outcome="ok"}: 0x20 1+1x9
  - alert: ChandlerAttentionNeeded
    quiet: [59, 66]
    fires: 61
    series:
      chandler_attention_needed{planner="brokers",reason="NotOurs"}: 1x64 stale
