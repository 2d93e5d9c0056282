{{- /* The relay, and its way to the worker: Kafka, a SinkBinding, or a direct post with a token. */}}
{{- $choices := include "chandler.choices" . | fromJson }}
{{- if $choices.relay }}
  {{- range include "chandler.read" (list . "components/relay/relay.yaml") | fromJsonArray }}
    {{- if eq .kind "Deployment" }}
      {{- $pod := .spec.template.spec }}
      {{- $container := first $pod.containers }}

      {{- if eq $.Values.role "member" }}
        {{- include "chandler.fillMemberPod" (list $ $pod) }}
      {{- else if $choices.plain }}
        {{- if not $.Values.kafka }}
          {{- $sink := printf "http://chandler.%s.svc" $.Release.Namespace }}
          {{- include "chandler.addItems" (list $container "env" (list (dict "name" "K_SINK" "value" $sink))) }}
        {{- end }}
        {{- $token := dict "serviceAccountToken" (dict "audience" "chandler" "path" "token") }}
        {{- $volume := dict "name" "sink-token" "projected" (dict "sources" (list $token)) }}
        {{- $mount := dict "name" "sink-token" "mountPath" "/var/run/chandler/sink" "readOnly" true }}
        {{- include "chandler.addItems" (list $pod "volumes" (list $volume)) }}
        {{- include "chandler.addItems" (list $container "volumeMounts" (list $mount)) }}
      {{- end }}

      {{- if $.Values.audit }}
        {{- include "chandler.addItems" (list $container "env" (list (dict "name" "PORT" "value" "8443"))) }}
        {{- include "chandler.addItems" (list $container "ports" (list (dict "name" "audit" "containerPort" 8443))) }}
        {{- include "chandler.mount" (list $pod "audit" (dict "secret" (dict "secretName" "chandler-audit"))) }}
      {{- end }}

      {{- $_ := set .spec "replicas" ($.Values.relay.replicas | default 1 | int) }}
      {{- include "chandler.fillPod" (list $ .spec.template "relay") }}
    {{- end }}

    {{- /* With Kafka, K_SINK would go before the topic. */}}
    {{- if or (ne .kind "SinkBinding") (and $choices.knative (not $choices.kafka)) }}
      {{- include "chandler.print" (list $ .) }}
    {{- end }}
  {{- end }}
{{- end }}
