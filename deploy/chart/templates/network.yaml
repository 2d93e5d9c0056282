{{- /* Who can reach the pods. */}}
{{- range include "chandler.read" (list . "base/network.yaml") | fromJsonArray }}
  {{- if and (eq .metadata.name "chandler-worker") (not $.Values.knative) }}
    {{- $relay := dict "matchLabels" (dict "app.kubernetes.io/name" "chandler" "app.kubernetes.io/component" "relay") }}
    {{- $rule := dict "from" (list (dict "podSelector" $relay)) "ports" (list (dict "port" 8080 "protocol" "TCP")) }}
    {{- $_ := set .spec "ingress" (list $rule) }}
  {{- end }}
  {{- include "chandler.print" (list $ .) }}
{{- end }}

{{- if .Values.audit }}
  {{- include "chandler.printFiles" (list . "components/audit/service.yaml") }}
{{- end }}
