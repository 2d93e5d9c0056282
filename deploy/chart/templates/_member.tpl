{{/* What makes the relay a member's. */}}

{{/* Its file of the config. */}}
{{- define "chandler.memberConfig" }}
  {{- $member := .Values.member }}
  {{- $config := dict "cluster" (dict "name" $member.name) }}
  {{- if $member.hubUrl }}
    {{- $_ := set $config "relay" (dict "tokenFile" "/var/run/chandler/hub/token") }}
  {{- else }}
    {{- $_ := set $config "kafka" (dict "topic" (print "chandler.cluster." $member.name)) }}
  {{- end }}
  {{- toYaml $config }}
{{- end }}

{{/* ROOT POD: points a relay's pod at the hub, unless it publishes to Kafka. */}}
{{- define "chandler.fillMemberPod" }}
  {{- $member := (index . 0).Values.member }}
  {{- $pod := index . 1 }}
  {{- if $member.hubUrl }}
    {{- $sink := printf "%s/clusters/%s" (trimSuffix "/" $member.hubUrl) $member.name }}
    {{- include "chandler.addItems" (list (first $pod.containers) "env" (list (dict "name" "K_SINK" "value" $sink))) }}
    {{- include "chandler.mount" (list $pod "hub" (dict "secret" (dict "secretName" $member.tokenSecret))) }}
  {{- end }}
{{- end }}

{{/* OBJECT: renames a ClusterRole or its binding, so that a worker in the same cluster can have its own. */}}
{{- define "chandler.renameForMember" }}
  {{- if hasPrefix "ClusterRole" .kind }}
    {{- if eq (.roleRef).name .metadata.name }}
      {{- $_ := set .roleRef "name" (print .roleRef.name "-member") }}
    {{- end }}
    {{- $_ := set .metadata "name" (print .metadata.name "-member") }}
  {{- end }}
{{- end }}
