{{- /* The admission policies of triggerDefaulting and creator. */}}
{{- $files := list }}
{{- if .Values.triggerDefaulting }}
  {{- $files = append $files "components/trigger-defaulting/admission.yaml" }}
{{- end }}
{{- if .Values.creator }}
  {{- $files = concat $files (list "components/creator/mutating.yaml" "components/creator/validating.yaml") }}
{{- end }}

{{- range include "chandler.read" (prepend $files .) | fromJsonArray }}
  {{- if hasPrefix "Mutating" .kind }}
    {{- $_ := set . "apiVersion" (print "admissionregistration.k8s.io/" $.Values.admissionVersion) }}
  {{- end }}
  {{- include "chandler.print" (list $ .) }}
{{- end }}
