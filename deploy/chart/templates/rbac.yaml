{{- /* The accounts of the worker and the relay, and what they may do. */}}
{{- $values := .Values }}
{{- $files := list "base/rbac.yaml" }}
{{- if eq $values.source "relay" }}
  {{- $files = append $files "components/relay/rbac.yaml" }}
{{- end }}
{{- if $values.write }}
  {{- $files = append $files "components/write/rbac.yaml" }}
{{- end }}

{{- range include "chandler.read" (prepend $files .) | fromJsonArray }}
  {{- if eq .kind "ClusterRole" }}
    {{- include "chandler.patchRole" (list $ .) }}
    {{- $workload := eq .metadata.name (include "chandler.account" $) | ternary $values.worker $values.relay }}
    {{- include "chandler.addItems" (list . "rules" $workload.extraRules) }}
  {{- end }}
  {{- include "chandler.print" (list $ .) }}
{{- end }}
