# The Rule objects of `serve --demo`.
apiVersion: chandler.dev/v1alpha1
kind: Rule
metadata:
  name: deny-ingress
  creationTimestamp: "2025-09-15T09:30:00Z"
spec:
  for: {apiVersion: v1, kind: Namespace, selector: team=finance}
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: deny-ingress}
    spec: {podSelector: {}, policyTypes: [Ingress]}
    chandler: {mode: enforce}
