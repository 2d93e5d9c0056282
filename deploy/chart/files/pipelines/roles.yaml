# Narrow on purpose: none of these reads a Secret. Add what your pipelines need, or name your own in pipelines.roles.

# In the pipelines namespace: start runs, and follow them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kabanero-pipeline-role}
rules:
- apiGroups: [tekton.dev]
  resources: [pipelines, tasks, stepactions]
  verbs: [get, list]
- apiGroups: [tekton.dev]
  resources: [pipelineruns, taskruns]
  verbs: [get, list, watch, create]
- apiGroups: [triggers.tekton.dev]
  resources: [eventlisteners, triggers, triggerbindings, triggertemplates]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
---
# In each target namespace: roll out an application.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kabanero-pipeline-deploy-role}
rules:
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: ["", serving.knative.dev]
  resources: [services]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update, patch]
---
# In the control namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kabanero-pipeline-read-role}
rules:
- apiGroups: [kabanero.io]
  resources: [kabaneros, stacks]
  verbs: [get, list]
