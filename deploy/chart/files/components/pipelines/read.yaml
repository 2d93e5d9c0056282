# For the worker.
- op: add
  path: /rules/-
  value:
    apiGroups: [kabanero.io]
    resources: [kabaneros, stacks]
    verbs: [get, list]
- op: add
  path: /rules/-
  value:
    apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
- op: add
  path: /rules/-
  value:
    apiGroups: [tekton.dev]
    resources: [conditions, eventlisteners, pipelines, stepactions, tasks, triggerbindings, triggertemplates]
    verbs: [get, list]
- op: add
  path: /rules/-
  value:
    apiGroups: [triggers.tekton.dev]
    resources: [eventlisteners, triggerbindings, triggers, triggertemplates]
    verbs: [get, list]
