apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: chandler
  namespace: chandler
  labels:
    app.kubernetes.io/name: chandler
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: chandler
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [worker, relay]}
  podMetricsEndpoints:
    # A Knative Service may declare one port, and that is not the ops port. So no port is named here. Prometheus then
    # finds a target for each port of each container; these rules make them all alike, and it keeps one.
    - path: /metrics
      interval: 30s
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: '([0-9.]+)'
          replacement: '$1:9464'
          targetLabel: __address__
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: '(.*:.*)'
          replacement: '[$1]:9464'
          targetLabel: __address__
        - action: labeldrop
          regex: container
        # The alerts and the dashboard know the jobs chandler-worker and chandler-relay.
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          replacement: chandler-$1
          targetLabel: job
