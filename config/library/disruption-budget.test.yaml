vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: a new Deployment gets a budget with its selector
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web, creationTimestamp: "2027-02-01T00:00:00Z"}
    spec: {selector: {matchLabels: {app: web}}}
  verdicts:
    web: Selected
  expect:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: web-default-pdb
      namespace: shop
    spec:
      minAvailable: 1
      selector:
        matchLabels:
          app: web

- name: an old one gets none
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web, creationTimestamp: "2026-06-01T00:00:00Z"}
    spec: {selector: {matchLabels: {app: web}}}
  verdicts:
    web: NotSelected
  expect: []
