{{- /* The accounts of the worker and the relay, and what they may do. */}}
{{- $values := .Values }}
{{- $files := list "base/rbac.yaml" }}
{{- if eq $values.source "relay" }}
  {{- $files = append $files "components/relay/rbac.yaml" }}
{{- end }}
{{- if $values.write }}
  {{- $files = append $files "components/write/rbac.yaml" }}
{{- end }}

{{- /* The components' JSON patches that add rules to each ClusterRole. */}}
{{- $worker := list }}
{{- $relay := list }}
{{- if $values.write }}
  {{- $worker = append $worker "write/write.yaml" }}
{{- end }}
{{- if $values.pipelines }}
  {{- $worker = append $worker "pipelines/read.yaml" }}
  {{- $relay = append $relay "pipelines/watch.yaml" }}
{{- end }}
{{- if and $values.pipelines $values.write }}
  {{- $worker = append $worker "pipelines/write.yaml" }}
{{- end }}

{{- range $object := include "chandler.read" (prepend $files .) | fromJsonArray }}
  {{- if eq .kind "ClusterRole" }}
    {{- $isWorker := eq .metadata.name "chandler" }}
    {{- range ternary $worker $relay $isWorker }}
      {{- range include "chandler.text" (list $ (print "components/" .)) | fromYamlArray }}
        {{- if eq .path "/rules/-" }}
          {{- include "chandler.addItems" (list $object "rules" (list .value)) }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- include "chandler.addItems" (list $object "rules" (ternary $values.worker $values.relay $isWorker).extraRules) }}
  {{- end }}
  {{- include "chandler.print" (list $ $object) }}
{{- end }}
