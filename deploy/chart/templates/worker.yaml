{{- /* The worker, as a Knative Service or a Deployment, with its Services. */}}
{{- $replicas := .Values.worker.replicas | default (.Values.kafka | ternary 3 1) | int }}
{{- $objects := include "chandler.read" (list . "base/worker.yaml") | fromJsonArray }}
{{- if not .Values.knative }}
  {{- $objects = concat (include "chandler.read" (list . "components/plain/worker.yaml") | fromJsonArray) $objects }}
{{- end }}

{{- range $objects }}
  {{- $isKnative := eq .apiVersion "serving.knative.dev/v1" }}
  {{- if or $.Values.knative (not $isKnative) }}
    {{- if $isKnative }}
      {{- $_ := set .spec.template.metadata.annotations "autoscaling.knative.dev/min-scale" (toString $replicas) }}
      {{- $_ := set .spec.template.metadata.annotations "autoscaling.knative.dev/max-scale" (toString $replicas) }}
    {{- else if eq .kind "Deployment" }}
      {{- $_ := set .spec "replicas" $replicas }}
    {{- end }}
    {{- with .spec.template }}
      {{- include "chandler.fillPod" (list $ . "worker") }}
    {{- end }}
    {{- include "chandler.print" (list $ .) }}
  {{- end }}
{{- end }}

{{- if .Values.kafka }}
  {{- include "chandler.printFiles" (list . "components/kafka/budget.yaml") }}
{{- end }}
