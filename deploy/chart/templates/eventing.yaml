{{- /* What Knative Eventing runs: Brokers, Triggers, the results' SinkBinding, EventTypes and ApiServerSources. */}}
{{- if (include "chandler.choices" . | fromJson).knative }}
  {{- range include "chandler.read" (list . "base/eventing.yaml" "base/event-types.yaml") | fromJsonArray }}
    {{- if and (eq .kind "Trigger") $.Values.oidc }}
      {{- $_ := set .spec.subscriber "audience" "chandler" }}
    {{- end }}
    {{- /* With Kafka, K_SINK would go before the topic. */}}
    {{- if not (and (eq .kind "SinkBinding") $.Values.kafka) }}
      {{- include "chandler.print" (list $ .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if .Values.oidc }}
  {{- include "chandler.printFiles" (list . "components/oidc/policy.yaml") }}
{{- end }}
{{- if eq .Values.source "apiserversource" }}
  {{- include "chandler.printFiles" (list . "components/apiserversource/sources.yaml") }}
{{- end }}
