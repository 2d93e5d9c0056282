# Each alert has an entry in docs/monitoring.md. `spec` alone is a rule file for a Prometheus without the operator.
# The label `namespace` is the one that chandler runs in, and keeps installations apart.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: chandler
  namespace: chandler
  labels:
    app.kubernetes.io/name: chandler
spec:
  groups:
    - name: chandler
      rules:
        - alert: ChandlerDown
          expr: max by (namespace) (up{job="chandler-worker"}) == 0 or absent(up{job="chandler-worker"})
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No chandler worker answers Prometheus.
            runbook: docs/monitoring.md#chandlerdown
        - alert: ChandlerNoWriter
          expr: |
            max by (namespace) (chandler_writer) == 0
            unless max by (namespace) (chandler_paused) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No worker is the writer, so nothing is written or announced.
            runbook: docs/monitoring.md#chandlernowriter
        - alert: ChandlerRestarting
          expr: max by (namespace, pod) (changes(process_start_time_seconds{job=~"chandler-(worker|relay)"}[30m])) > 2
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} has restarted {{ $value }} times in half an hour."
            runbook: docs/monitoring.md#chandlerrestarting
        - alert: ChandlerPaused
          expr: max by (namespace) (chandler_paused) == 1
          for: 2h
          labels: {severity: warning}
          annotations:
            summary: cluster.paused has been set for two hours.
            runbook: docs/monitoring.md#chandlerpaused
        - alert: ChandlerConfigRefused
          expr: min by (namespace, job) (chandler_config_valid) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.job }} refuses its config file, and would not start with it."
            runbook: docs/monitoring.md#chandlerconfigrefused
        - alert: ChandlerRuleInvalid
          expr: max by (namespace) (chandler_rule_objects_invalid) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A Rule object cannot be used, so its targets are not kept up.
            runbook: docs/monitoring.md#chandlerruleinvalid
        - alert: ChandlerPermissionMissing
          expr: |
            max by (namespace, verb, resource) (chandler_permission_missing unless chandler_permission_missing_for_teams) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The worker may not {{ $labels.verb }} {{ $labels.resource }}.
            runbook: docs/monitoring.md#chandlerpermissionmissing
        - alert: ChandlerMirrorIncomplete
          expr: min by (namespace) (chandler_mirror_complete) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A worker has not yet listed every kind, so it releases nothing that depends on them.
            runbook: docs/monitoring.md#chandlermirrorincomplete
        - alert: ChandlerListingFailing
          expr: |
            max by (namespace, job, kind) (
              chandler_kind_state{state="failed"} or chandler_relay_kind_state{state=~"failed|forbidden"}
            ) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.job }} cannot list or watch {{ $labels.kind }}."
            runbook: docs/monitoring.md#chandlerlistingfailing
        - alert: ChandlerRelayDown
          expr: |
            max by (namespace) (up{job="chandler-relay"}) == 0
            or max by (namespace) (chandler_relay_sink_up) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No relay is publishing, so changes wait for the next resync.
            runbook: docs/monitoring.md#chandlerrelaydown
        - alert: ChandlerNoEvents
          expr: |
            time() - max by (namespace) (chandler_last_event_timestamp_seconds or process_start_time_seconds{job="chandler-worker"}) > 1800
            and max by (namespace) (max_over_time(up{job="chandler-relay"}[6h]))
            unless max by (namespace) (chandler_fleet_directory_read)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No event has arrived for {{ $value | humanizeDuration }}.
            runbook: docs/monitoring.md#chandlernoevents
        - alert: ChandlerEventsLost
          expr: |
            sum by (namespace) (increase(chandler_resync_repairs_total[15m]) and ignoring (kind) chandler_writer == 1) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Resync after resync finds changes that no event told of.
            runbook: docs/monitoring.md#chandlereventslost
        - alert: ChandlerAuditSilent
          expr: |
            max by (namespace) (chandler_last_watched_change_timestamp_seconds)
            - max by (namespace) (max_over_time(chandler_last_audit_event_timestamp_seconds[1d])) > 60
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Objects change, and the audit events that used to say by whom no longer come.
            runbook: docs/monitoring.md#chandlerauditsilent
        - alert: ChandlerEventsRefused
          expr: |
            sum by (namespace, outcome) (
              rate(chandler_events_total{outcome=~"malformed|too_large|overloaded|unauthorized"}[5m])
            ) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Events keep being refused as {{ $labels.outcome }}.
            runbook: docs/monitoring.md#chandlereventsrefused
        - alert: ChandlerKafkaLag
          expr: max by (namespace, pod) (chandler_kafka_lag) > 1000
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} is {{ $value }} records behind the topic."
            runbook: docs/monitoring.md#chandlerkafkalag
        - alert: ChandlerKafkaErrors
          expr: sum by (namespace, job, code) (rate(chandler_kafka_errors_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The Kafka client of {{ $labels.job }} keeps reporting {{ $labels.code }}.
            runbook: docs/monitoring.md#chandlerkafkaerrors
        - alert: ChandlerDeletionsHeld
          expr: max by (namespace, planner) (chandler_deletions_held) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: The brake holds {{ $value }} deletions by {{ $labels.planner }} until somebody decides.
            runbook: docs/monitoring.md#chandlerdeletionsheld
        - alert: ChandlerRolloutFailed
          expr: max by (namespace, planner) (chandler_rollout_state{state="failed"}) == 1
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: A wave of {{ $labels.planner }} has failed, and its rollout has stopped.
            runbook: docs/monitoring.md#chandlerrolloutfailed
        - alert: ChandlerRolloutStalled
          expr: max by (namespace, planner) (chandler_rollout_state{state=~"starting|writing"}) == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The rollout of {{ $labels.planner }} has not got a wave written for half an hour.
            runbook: docs/monitoring.md#chandlerrolloutstalled
        - alert: ChandlerEffectsFailing
          expr: |
            max by (namespace) (chandler_effects_failing - chandler_effects_failing_for_teams or chandler_effects_failing) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} targets cannot be written."
            runbook: docs/monitoring.md#chandlereffectsfailing
        - alert: ChandlerEffectsStalled
          expr: |
            max by (namespace) (chandler_effects_due) > 0
            unless sum by (namespace) (rate(chandler_effects_total[5m])) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value }} targets are due, and none is being written."
            runbook: docs/monitoring.md#chandlereffectsstalled
        - alert: ChandlerEffectsSlow
          expr: histogram_quantile(0.9, sum by (namespace, le) (rate(chandler_effect_latency_seconds_bucket[5m]))) > 30
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: One write in ten comes more than 30 seconds after its event.
            runbook: docs/monitoring.md#chandlereffectsslow
        - alert: ChandlerApiErrors
          expr: |
            sum by (namespace, job) (
              rate(chandler_api_requests_total{code=~"0|401|429|5.."}[5m]) or -rate(chandler_webhook_throttles_total[5m])
            )
            / sum by (namespace, job) (rate(chandler_api_requests_total[5m])) > 0.1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The API server fails {{ $value | humanizePercentage }} of the requests of {{ $labels.job }}.
            runbook: docs/monitoring.md#chandlerapierrors
        - alert: ChandlerResultsStuck
          expr: |
            sum by (namespace) (chandler_results_pending) > 0
            unless sum by (namespace) (rate(chandler_results_total{outcome="delivered"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} results wait, and the sink takes none."
            runbook: docs/monitoring.md#chandlerresultsstuck
        - alert: ChandlerResultsLost
          expr: sum by (namespace, outcome) (increase(chandler_results_total{outcome=~"refused|dropped"}[30m])) > 0
          labels: {severity: warning}
          annotations:
            summary: Results were {{ $labels.outcome }}, and will not be sent again.
            runbook: docs/monitoring.md#chandlerresultslost
        - alert: ChandlerBackstageFailing
          expr: |
            sum by (namespace, call) (rate(chandler_backstage_requests_total{outcome="failed"}[5m])) > 0
            unless sum by (namespace, call) (rate(chandler_backstage_requests_total{outcome="ok"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Every {{ $labels.call }} call to Backstage fails.
            runbook: docs/monitoring.md#chandlerbackstagefailing
        - alert: ChandlerBrokersNotReady
          expr: max by (namespace) (chandler_attention_needed{planner="brokers",reason="NotReady"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} Brokers are not ready, so their teams' events are not delivered."
            runbook: docs/monitoring.md#chandlerbrokersnotready
        - alert: ChandlerAttentionNeeded
          expr: max by (namespace, planner, reason) (chandler_attention_needed{reason!="DeletionHeld"}) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $value }} subjects or targets of {{ $labels.planner }} have the verdict {{ $labels.reason }}."
            runbook: docs/monitoring.md#chandlerattentionneeded
    # Only a hub has these series. An alert about a state names each of up to five clusters, and is one alert for more,
    # or while no replica reports their names. The two minutes cover a cluster's move between replicas.
    - name: chandler-fleet
      rules:
        - alert: ChandlerClusterStale
          expr: |
            max by (namespace, cluster) (max_over_time(chandler_cluster_state{state="stale"}[2m]))
            and on (namespace) max by (namespace) (max_over_time(chandler_fleet_clusters{state="stale"}[2m])) <= 5
            or on (namespace) max by (namespace) (chandler_fleet_clusters{state="stale"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ with $labels.cluster }}{{ . }} is stale{{ else }}{{ $value }} clusters are stale{{ end }}."
            runbook: docs/monitoring.md#chandlerclusterstale
        - alert: ChandlerClusterFailed
          expr: |
            max by (namespace, cluster) (max_over_time(chandler_cluster_state{state="failed"}[2m]))
            and on (namespace) max by (namespace) (max_over_time(chandler_fleet_clusters{state="failed"}[2m])) <= 5
            or on (namespace) max by (namespace) (chandler_fleet_clusters{state="failed"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ with $labels.cluster }}{{ . }} has failed, and is not served{{ else }}{{ $value }} clusters have failed, and are not served{{ end }}."
            runbook: docs/monitoring.md#chandlerclusterfailed
        - alert: ChandlerClusterCatchingUp
          expr: |
            max by (namespace, cluster) (max_over_time(chandler_cluster_state{state="catching_up"}[2m]))
            and on (namespace) max by (namespace) (max_over_time(chandler_fleet_clusters{state="catching_up"}[2m])) <= 5
            or on (namespace) max by (namespace) (chandler_fleet_clusters{state="catching_up"}) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: "{{ with $labels.cluster }}{{ . }} is still catching up{{ else }}{{ $value }} clusters are still catching up{{ end }}."
            runbook: docs/monitoring.md#chandlerclustercatchingup
        - alert: ChandlerFleetNotWriting
          expr: max by (namespace) (chandler_fleet_clusters_unwritten) > 0 unless max by (namespace) (chandler_paused) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The hub should write to {{ $value }} clusters whose Lease it does not hold."
            runbook: docs/monitoring.md#chandlerfleetnotwriting
        - alert: ChandlerFleetDeletionsHeld
          expr: max by (namespace, planner) (chandler_fleet_deletions_held) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: The brake holds deletions by {{ $labels.planner }} in {{ $value }} clusters until somebody decides.
            runbook: docs/monitoring.md#chandlerfleetdeletionsheld
        - alert: ChandlerFleetRolloutFailed
          expr: max by (namespace, planner) (chandler_fleet_rollout_clusters{state="failed"}) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: The rollout of {{ $labels.planner }} has failed in {{ $value }} clusters, and has stopped.
            runbook: docs/monitoring.md#chandlerfleetrolloutfailed
        - alert: ChandlerDirectoryUnread
          expr: count by (namespace) (chandler_fleet_directory_read == 0)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} replicas have not read the directory topic, and are not ready."
            runbook: docs/monitoring.md#chandlerdirectoryunread
        - alert: ChandlerFleetAttentionNeeded
          expr: count by (namespace) (max by (namespace, cluster) (chandler_cluster_attention_needed) > 0)
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $value }} clusters have verdicts that ask somebody to act."
            runbook: docs/monitoring.md#chandlerfleetattentionneeded
