cases:
- name: even an old namespace gets a policy that lets nothing out
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2026-06-01T00:00:00Z"}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      labels:
        created-by: chandler
      name: default-deny
      namespace: shop
    spec:
      podSelector: {}
      policyTypes:
      - Egress

- name: a protected namespace is spared
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
  verdicts:
    kube-system: Protected
  expect: []
