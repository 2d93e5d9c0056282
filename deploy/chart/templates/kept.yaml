{{- /*
What stays when the release is uninstalled, or its value is turned off. Deleting a CRD would delete all its objects, and
pipelines that stay are bound to these roles. The CRDs are not in crds/, because Helm never upgrades what is there.
*/}}
{{- $files := list }}
{{- /* A hub has no pipelines in its own cluster, and a member has none of the hub's unless the hub writes. */}}
{{- $pipelines := and .Values.pipelines (ne .Values.role "hub") }}
{{- if and $pipelines (or (ne .Values.role "member") (eq .Values.member.access "write")) }}
  {{- $files = append $files "pipelines/roles.yaml" }}
{{- end }}
{{- if and $pipelines .Values.crds }}
  {{- $files = append $files "pipelines/crds.yaml" }}
{{- end }}
{{- if and .Values.ruleObjects .Values.crds }}
  {{- $files = append $files "rules/crd.yaml" }}
{{- end }}

{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range include "chandler.read" (prepend $files .) | fromJsonArray }}
  {{- $_ := set .metadata "annotations" (merge (deepCopy $keep) (.metadata.annotations | default dict)) }}
  {{- include "chandler.print" (list $ .) }}
{{- end }}
