{{- /* For the Prometheus Operator and Grafana's dashboard sidecar. */}}
{{- if .Values.monitoring }}
  {{- $alerts := include "chandler.read" (list . "components/monitoring/alerts.yaml") | fromJsonArray | first }}
  {{- /* A member has no worker, and that is the one alert which fires for the lack of a series. */}}
  {{- if eq .Values.role "member" }}
    {{- range $group := $alerts.spec.groups }}
      {{- range $group.rules }}
        {{- if eq .alert "ChandlerDown" }}
          {{- $_ := set $group "rules" (without $group.rules .) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- include "chandler.print" (list . $alerts) }}
  {{- include "chandler.printFiles" (list . "components/monitoring/pod-monitor.yaml") }}
  {{- $labels := dict "app.kubernetes.io/name" "chandler" "grafana_dashboard" "1" }}
  {{- $metadata := dict "name" "chandler-dashboard" "namespace" .Release.Namespace "labels" $labels }}
  {{- $data := dict "chandler.json" (include "chandler.text" (list . "components/monitoring/dashboard.json")) }}
  {{- include "chandler.print" (list . (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" $data)) }}
{{- end }}
