upkeep: repaired
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: old}}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
made:
- &policy
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {namespace: a, name: default-deny}
  spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
- {<<: *policy, metadata: {namespace: b, name: default-deny}}
edit: {spec: {ingress: [{}]}}
