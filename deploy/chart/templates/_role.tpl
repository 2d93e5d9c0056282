{{/* What the values come to in the release's role, as a JSON map of booleans. */}}
{{- define "chandler.choices" }}
  {{- $values := .Values }}
  {{- if eq $values.role "hub" }}
    {{- dict "worker" true "relay" false "knative" false "plain" false "kafka" true "write" false | toJson }}
  {{- else if eq $values.role "member" }}
    {{- $write := eq $values.member.access "write" }}
    {{- dict "worker" false "relay" true "knative" false "plain" false "kafka" false "write" $write | toJson }}
  {{- else }}
    {{- $choices := dict "worker" true "relay" (eq $values.source "relay") "plain" (not $values.knative) }}
    {{- merge $choices (pick $values "knative" "kafka" "write") | toJson }}
  {{- end }}
{{- end }}
