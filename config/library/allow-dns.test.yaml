vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: a new namespace gets a policy that lets DNS out
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2027-02-01T00:00:00Z"}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: allow-dns
      namespace: shop
    spec:
      egress:
      - ports:
        - port: 53
          protocol: UDP
        to:
        - namespaceSelector:
            matchLabels:
              name: kube-system
      podSelector: {}
      policyTypes:
      - Egress

- name: an old namespace gets nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2026-06-01T00:00:00Z"}}
  verdicts:
    allow-dns/shop: NotSelected
  expect: []
