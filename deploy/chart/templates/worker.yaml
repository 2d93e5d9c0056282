{{- /* The worker, as a Knative Service or a Deployment, with its Services. */}}
{{- $choices := include "chandler.choices" . | fromJson }}
{{- $replicas := .Values.worker.replicas | default ($choices.kafka | ternary 3 1) | int }}
{{- $files := list }}
{{- if $choices.knative }}
  {{- $files = list "base/worker.yaml" }}
{{- else if $choices.worker }}
  {{- $files = list "components/plain/worker.yaml" "base/worker.yaml" }}
{{- end }}

{{- range include "chandler.read" (prepend $files .) | fromJsonArray }}
  {{- $isKnative := eq .apiVersion "serving.knative.dev/v1" }}
  {{- if or $choices.knative (not $isKnative) }}
    {{- if $isKnative }}
      {{- $_ := set .spec.template.metadata.annotations "autoscaling.knative.dev/min-scale" (toString $replicas) }}
      {{- $_ := set .spec.template.metadata.annotations "autoscaling.knative.dev/max-scale" (toString $replicas) }}
    {{- else if eq .kind "Deployment" }}
      {{- $_ := set .spec "replicas" $replicas }}
    {{- end }}
    {{- with .spec.template }}
      {{- if eq $.Values.role "hub" }}
        {{- include "chandler.fillHubPod" (list $ .spec) }}
      {{- end }}
      {{- include "chandler.fillPod" (list $ . "worker") }}
    {{- end }}
    {{- include "chandler.print" (list $ .) }}
  {{- end }}
{{- end }}

{{- if $choices.kafka }}
  {{- include "chandler.printFiles" (list . "components/kafka/budget.yaml") }}
{{- end }}
