# Every namespace, however old, gets a NetworkPolicy that lets nothing out. That cuts off what runs there, the worker
# included, so first add the namespaces to spare to protectedNamespaces.
# It makes the same object as deny-all.yaml, so take one of the two.
rules:
- name: deny-egress
  for: {apiVersion: v1, kind: Namespace}
  mode: enforce
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: default-deny, labels: {created-by: chandler}}
    spec: {podSelector: {}, policyTypes: [Egress]}
