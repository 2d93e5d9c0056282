upkeep: repaired
kinds: [{group: security.istio.io, version: v1beta1, kind: AuthorizationPolicy}]
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: old}}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
made:
- &policy
  apiVersion: security.istio.io/v1beta1
  kind: AuthorizationPolicy
  metadata: {namespace: a, name: default-deny}
  spec: {}
- {<<: *policy, metadata: {namespace: b, name: default-deny}}
edit: {spec: {rules: [{}]}}
