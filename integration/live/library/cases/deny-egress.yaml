upkeep: repaired
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: old}}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
made:
- &policy
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {namespace: a, name: default-deny, labels: {created-by: chandler}}
  spec: {podSelector: {}, policyTypes: [Egress]}
- {<<: *policy, metadata: {namespace: old, name: default-deny}}
edit: {spec: {egress: [{}]}}
