vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: a new namespace gets a quota and defaults
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2027-02-01T00:00:00Z"}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: v1
    kind: LimitRange
    metadata:
      name: default-limitrange
      namespace: shop
    spec:
      limits:
      - default:
          cpu: 500m
          memory: 1Gi
        defaultRequest:
          cpu: 200m
          memory: 256Mi
        type: Container
  - apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: default-resourcequota
      namespace: shop
    spec:
      hard:
        limits.cpu: "4"
        limits.memory: 16Gi
        requests.cpu: "4"
        requests.memory: 16Gi

- name: an old namespace gets nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2026-06-01T00:00:00Z"}}
  verdicts:
    quota/shop: NotSelected
  expect: []
