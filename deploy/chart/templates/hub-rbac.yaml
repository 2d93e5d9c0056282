{{- /* A hub asks its own API server only who a reader is, and which clusters they may see. */}}
{{- define "chandler.hubRbac" }}
{{- $account := print (include "chandler.account" .) "-hub" }}
- apiVersion: v1
  kind: ServiceAccount
  metadata: {name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: {{ $account }}}
  rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- range .Values.worker.extraRules }}
  - {{ toJson . }}
  {{- end }}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: {{ $account }}}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $account }}}
  subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: {{ $account }}-reader}
  rules:
  - {apiGroups: [chandler.dev], resources: [clusters], verbs: [get]}
{{- end }}

{{- if eq .Values.role "hub" }}
  {{- range include "chandler.hubRbac" . | fromYamlArray }}
    {{- include "chandler.print" (list $ .) }}
  {{- end }}
{{- end }}
