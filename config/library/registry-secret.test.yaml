vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: a new namespace gets a copy with the labels and annotations, and an old one does not
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2027-02-01T00:00:00Z"}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: default, creationTimestamp: "2026-06-01T00:00:00Z"}}
  - apiVersion: v1
    kind: Secret
    metadata: {namespace: default, name: regcred, labels: {team: platform}, annotations: {owner: ops}}
    type: kubernetes.io/dockerconfigjson
  verdicts:
    shop: Selected
  expect:
  - apiVersion: v1
    kind: Secret
    metadata:
      annotations:
        owner: ops
      labels:
        team: platform
      name: regcred
      namespace: shop

- name: without the source there is no copy, and nothing needs attention
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, creationTimestamp: "2027-02-01T00:00:00Z"}}
  verdicts:
    shop: Selected
  expect: []
