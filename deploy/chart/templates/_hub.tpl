{{/* What makes the worker a hub. */}}

{{/* Its file of the config. */}}
{{- define "chandler.hubConfig" }}
  {{- $hub := .Values.hub }}
  {{- $entries := $hub.clusters | default list | deepCopy }}
  {{- $hasCatchAll := false }}
  {{- range $entries }}
    {{- $hasCatchAll = or $hasCatchAll (not (trimAll "*" .name)) }}
  {{- end }}
  {{- /* A cluster that has a token can post, whether it is listed or not. */}}
  {{- if and $hub.memberTokenSecrets (not $hasCatchAll) }}
    {{- $entries = append $entries (dict "name" "*") }}
  {{- end }}
  {{- range $entries }}
    {{- if and $hub.memberTokenSecrets (not .tokenFile) }}
      {{- $_ := set . "tokenFile" "/var/run/chandler/members/{name}" }}
    {{- end }}
    {{- if and (has .access (list "read" "write")) (not .kubeconfig) }}
      {{- $_ := set . "kubeconfig" "/var/run/chandler/kubeconfigs/{name}" }}
    {{- end }}
  {{- end }}
  {{- dict "fleet" (dict "tokenFile" "/var/run/chandler/fleet/token" "clusters" $entries) | toYaml }}
{{- end }}

{{/* ROOT POD: gives a worker's pod the hub's account, the address by which the others reach it, and the Secrets. */}}
{{- define "chandler.fillHubPod" }}
  {{- $hub := (index . 0).Values.hub }}
  {{- $pod := index . 1 }}
  {{- $_ := set $pod "serviceAccountName" (print $pod.serviceAccountName "-hub") }}
  {{- $address := dict "name" "POD_IP" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP")) }}
  {{- include "chandler.addItems" (list (first $pod.containers) "env" (list $address)) }}
  {{- include "chandler.mount" (list $pod "fleet" (dict "secret" (dict "secretName" $hub.tokenSecret))) }}
  {{- /* A Secret holds 1 MiB, so a large fleet needs several. */}}
  {{- range $folder, $secrets := dict "members" $hub.memberTokenSecrets "kubeconfigs" $hub.kubeconfigSecrets }}
    {{- $sources := list }}
    {{- range $secrets }}
      {{- $sources = append $sources (dict "secret" (dict "name" .)) }}
    {{- end }}
    {{- if $sources }}
      {{- include "chandler.mount" (list $pod $folder (dict "projected" (dict "sources" $sources))) }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* The ingress rules of its main port, as a JSON array. */}}
{{- define "chandler.hubIngress" }}
  {{- $ports := list (dict "port" 8080 "protocol" "TCP") }}
  {{- $replicas := dict "matchLabels" (dict "app.kubernetes.io/name" "chandler" "app.kubernetes.io/component" "worker") }}
  {{- $others := dict "ports" $ports }}
  {{- with .Values.hub.allowFrom }}
    {{- $_ := set $others "from" . }}
  {{- end }}
  {{- list (dict "from" (list (dict "podSelector" $replicas)) "ports" $ports) $others | toJson }}
{{- end }}
