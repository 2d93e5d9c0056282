{{/* A digest of the keys that config/default.yaml marks "restart". It is on the pods, so that a change replaces them. */}}
{{- define "chandler.restartDigest" }}
  {{- $keys := list "instance" "cluster.access" "cluster.name" "cluster.namespace" "senders" "connections"
    "results.sink" "results.tokenFile" "kafka" "relay.tokenFile" "catalog.backstage" "query.reviewCache"
    "fleet.topicPrefix" "fleet.directoryTopic" "fleet.tokenFile" "fleet.advertise" }}
  {{- if (((.Values.config).catalog).backstage).url }}
    {{- $keys = append $keys "catalog.enabled" }}
  {{- end }}
  {{- $found := list }}
  {{- range include "chandler.configFiles" . | fromJson }}
    {{- $file := fromYaml . }}
    {{- range $key := $keys }}
      {{- $value := $file }}
      {{- range splitList "." $key }}
        {{- $value = get ($value | default dict) . }}
      {{- end }}
      {{- if ne (toJson $value) `""` }}
        {{- $found = append $found (list $key $value) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toJson $found | sha256sum | trunc 16 }}
{{- end }}
