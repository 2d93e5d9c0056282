# For the Prometheus Operator and Grafana's dashboard sidecar. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - alerts.yaml
  - pod-monitor.yaml
configMapGenerator:
  - name: chandler-dashboard
    namespace: chandler
    files:
      - chandler.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: chandler
        grafana_dashboard: "1"
