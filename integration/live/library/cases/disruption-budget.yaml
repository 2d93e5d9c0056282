upkeep: once
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- &deployment
  apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: a, name: old}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
new:
- {<<: *deployment, metadata: {namespace: a, name: one}}
- {<<: *deployment, metadata: {namespace: a, name: two}}
made:
- &budget
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {namespace: a, name: one-default-pdb}
  spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
- {<<: *budget, metadata: {namespace: a, name: two-default-pdb}}
edit: {spec: {minAvailable: 2}}
