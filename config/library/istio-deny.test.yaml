vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: a new namespace gets a policy without rules
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2027-02-01T00:00:00Z"}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: security.istio.io/v1beta1
    kind: AuthorizationPolicy
    metadata:
      name: default-deny
      namespace: shop
    spec: {}

- name: an old namespace gets nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2026-06-01T00:00:00Z"}}
  verdicts:
    istio-deny/shop: NotSelected
  expect: []
