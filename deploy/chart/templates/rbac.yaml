{{- /* The accounts of the worker and the relay, and what they may do. In a member, the worker's account is for the hub. */}}
{{- $values := .Values }}
{{- $choices := include "chandler.choices" . | fromJson }}
{{- $isMember := eq $values.role "member" }}
{{- $files := list "base/rbac.yaml" }}
{{- if or (eq $values.role "hub") (and $isMember (eq $values.member.access "none")) }}
  {{- $files = list }}
{{- end }}
{{- if $choices.relay }}
  {{- $files = append $files "components/relay/rbac.yaml" }}
{{- end }}
{{- if $choices.write }}
  {{- $files = append $files "components/write/rbac.yaml" }}
{{- end }}

{{- range include "chandler.read" (prepend $files .) | fromJsonArray }}
  {{- if eq .kind "ClusterRole" }}
    {{- include "chandler.patchRole" (list $ .) }}
    {{- $workload := eq .metadata.name (include "chandler.account" $) | ternary $values.worker $values.relay }}
    {{- include "chandler.addItems" (list . "rules" $workload.extraRules) }}
  {{- end }}
  {{- /* One that the hub writes to keeps a worker's names, so that Helm refuses it beside a worker with another Lease. */}}
  {{- if and $isMember (not $choices.write) }}
    {{- include "chandler.renameForMember" . }}
  {{- end }}
  {{- include "chandler.print" (list $ .) }}
{{- end }}
