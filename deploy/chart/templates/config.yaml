{{- /* Its name never changes, so that running pods reload it, and an old revision sees `cluster.paused`. */}}
{{- $metadata := dict "name" "chandler-config" "namespace" .Release.Namespace "labels" (dict "chandler.dev/config" "true") }}
{{- $files := include "chandler.configFiles" . | fromJson }}
{{- include "chandler.print" (list . (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" $files)) }}
