# Each new namespace gets a quota of CPU and memory, and defaults for the containers that ask for neither.
# Needs vars.since.
rules:
- name: quota
  for: {apiVersion: v1, kind: Namespace}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  mode: enforce
  objects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: default-resourcequota}
    spec:
      hard: {requests.cpu: "4", limits.cpu: "4", requests.memory: 16Gi, limits.memory: 16Gi}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: default-limitrange}
    spec:
      limits:
      - {type: Container, defaultRequest: {cpu: 200m, memory: 256Mi}, default: {cpu: 500m, memory: 1Gi}}
