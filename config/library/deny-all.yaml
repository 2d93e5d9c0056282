# Each new namespace gets a NetworkPolicy that lets nothing in or out. Teams then add policies for what they need.
# Needs vars.since. It makes the same object as deny-egress.yaml, so take one of the two.
rules:
- name: deny-all
  for: {apiVersion: v1, kind: Namespace}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  mode: enforce
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: default-deny}
    spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
