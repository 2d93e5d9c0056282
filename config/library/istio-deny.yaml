# Each new namespace gets an AuthorizationPolicy without rules, so the mesh refuses what no other policy allows.
# Needs vars.since, and Istio.
rules:
- name: istio-deny
  for: {apiVersion: v1, kind: Namespace}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  mode: enforce
  objects:
  - apiVersion: security.istio.io/v1beta1
    kind: AuthorizationPolicy
    metadata: {name: default-deny}
    spec: {}
