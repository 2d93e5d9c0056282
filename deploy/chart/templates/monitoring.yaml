{{- /* For the Prometheus Operator and Grafana's dashboard sidecar. */}}
{{- if .Values.monitoring }}
  {{- include "chandler.printFiles" (list . "components/monitoring/alerts.yaml" "components/monitoring/pod-monitor.yaml") }}
  {{- $labels := dict "app.kubernetes.io/name" "chandler" "grafana_dashboard" "1" }}
  {{- $metadata := dict "name" "chandler-dashboard" "namespace" .Release.Namespace "labels" $labels }}
  {{- $data := dict "chandler.json" (include "chandler.text" (list . "components/monitoring/dashboard.json")) }}
  {{- include "chandler.print" (list . (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" $data)) }}
{{- end }}
