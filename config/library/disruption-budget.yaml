# Each new Deployment starts with a budget that keeps one of its pods up, so with one replica it blocks a node's drain.
# The team may change or delete it, and it outlives the Deployment. Needs vars.since.
rules:
- name: disruption-budget
  for: {apiVersion: apps/v1, kind: Deployment}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  mode: once
  onRelease: keep
  objects:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: "${object.metadata.name}-default-pdb"}
    spec: {selector: "${object.spec.selector}", minAvailable: 1}
