{{/* The files of the config, as a JSON map. The worker lays them over each other in the order of their names. */}}
{{- define "chandler.configFiles" }}
  {{- $values := .Values }}
  {{- $files := dict "00-base.yaml" (include "chandler.text" (list . "base/config.yaml")) }}
  {{- $chosen := dict
    "10-write" $values.write
    "20-oidc" $values.oidc
    "20-plain" (not $values.knative)
    "30-audit" $values.audit
    "30-kafka" $values.kafka
    "30-pipelines" $values.pipelines }}
  {{- range $name, $isOn := $chosen }}
    {{- if $isOn }}
      {{- $path := printf "components/%s/config.yaml" (splitList "-" $name | last) }}
      {{- $_ := set $files (printf "%s.yaml" $name) (include "chandler.text" (list $ $path)) }}
    {{- end }}
  {{- end }}
  {{- set $files "90-values.yaml" (printf "%s\n" ($values.config | default dict | toYaml)) | toJson }}
{{- end }}

{{/* A digest of the keys that config/default.yaml marks "restart". It is on the pods, so that a change replaces them. */}}
{{- define "chandler.restartDigest" }}
  {{- $keys := list "instance" "cluster.access" "cluster.name" "cluster.namespace" "senders" "connections"
    "results.sink" "results.tokenFile" "kafka" "relay.tokenFile" "catalog.backstage" "query.reviewCache" }}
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
