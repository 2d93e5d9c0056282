upkeep: repaired
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: old}}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
made:
- apiVersion: v1
  kind: ResourceQuota
  metadata: {namespace: a, name: default-resourcequota}
  spec: {hard: {limits.cpu: "4", limits.memory: 16Gi, requests.cpu: "4", requests.memory: 16Gi}}
- apiVersion: v1
  kind: LimitRange
  metadata: {namespace: a, name: default-limitrange}
  spec: {limits: [{type: Container, default: {cpu: 500m, memory: 1Gi}, defaultRequest: {cpu: 200m, memory: 256Mi}}]}
edit: {spec: {hard: {limits.cpu: "400"}}}
