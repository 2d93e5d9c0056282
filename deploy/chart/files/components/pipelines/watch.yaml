# For the relay.
- op: add
  path: /rules/-
  value:
    apiGroups: [kabanero.io]
    resources: [kabaneros, stacks]
    verbs: [list, watch]
- op: add
  path: /rules/-
  value:
    apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
- op: add
  path: /rules/-
  value:
    apiGroups: [tekton.dev]
    resources: [conditions, eventlisteners, pipelines, stepactions, tasks, triggerbindings, triggertemplates]
    verbs: [list, watch]
- op: add
  path: /rules/-
  value:
    apiGroups: [triggers.tekton.dev]
    resources: [eventlisteners, triggerbindings, triggers, triggertemplates]
    verbs: [list, watch]
