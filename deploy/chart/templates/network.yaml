{{- /* Who can reach the pods. */}}
{{- $choices := include "chandler.choices" . | fromJson }}
{{- range include "chandler.read" (list . "base/network.yaml") | fromJsonArray }}
  {{- $isForWorker := eq .metadata.name "chandler-worker" }}
  {{- if and $isForWorker (eq $.Values.role "hub") }}
    {{- $_ := set .spec "ingress" (include "chandler.hubIngress" $ | fromJsonArray) }}
  {{- else if and $isForWorker $choices.plain }}
    {{- $relay := dict "matchLabels" (dict "app.kubernetes.io/name" "chandler" "app.kubernetes.io/component" "relay") }}
    {{- $rule := dict "from" (list (dict "podSelector" $relay)) "ports" (list (dict "port" 8080 "protocol" "TCP")) }}
    {{- $_ := set .spec "ingress" (list $rule) }}
  {{- end }}
  {{- if or $choices.worker (not $isForWorker) }}
    {{- include "chandler.print" (list $ .) }}
  {{- end }}
{{- end }}

{{- if .Values.audit }}
  {{- include "chandler.printFiles" (list . "components/audit/service.yaml") }}
{{- end }}
