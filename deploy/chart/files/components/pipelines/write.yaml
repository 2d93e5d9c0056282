# For the worker, once the component write has labelled its role.
- op: add
  path: /rules/-
  value:
    apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch]
- op: add
  path: /rules/-
  value:
    apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create, patch, delete]
- op: add
  path: /rules/-
  value:
    apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create, patch, delete]
- op: add
  path: /rules/-
  value:
    apiGroups: [tekton.dev]
    resources: [conditions, eventlisteners, pipelines, stepactions, tasks, triggerbindings, triggertemplates]
    verbs: [create, patch, delete]
- op: add
  path: /rules/-
  value:
    apiGroups: [triggers.tekton.dev]
    resources: [eventlisteners, triggerbindings, triggers, triggertemplates]
    verbs: [create, patch, delete]
- op: add
  path: /rules/-
  value:
    apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [kabanero-pipeline-role, kabanero-pipeline-deploy-role, kabanero-pipeline-read-role]
    verbs: [bind]
- op: add
  path: /rules/-
  value:
    apiGroups: [kabanero.io]
    resources: [kabaneros/status, stacks/status]
    verbs: [patch]
