cases:
- name: two labelled workloads share one policy for their namespace
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web, labels: {dataprotection: kasten-example}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {namespace: shop, name: db, labels: {dataprotection: kasten-example}}
  verdicts:
    web: Selected
    db: Selected
  expect:
  - apiVersion: config.kio.kasten.io/v1alpha1
    kind: Policy
    metadata:
      name: shop-kasten-example-policy
      namespace: kasten-io
    spec:
      actions:
      - action: backup
      - action: export
        exportParameters:
          exportData:
            enabled: true
          frequency: "@daily"
          profile:
            name: test
            namespace: kasten-io
      comment: Made by chandler
      frequency: "@daily"
      retention:
        daily: 7
        monthly: 12
        weekly: 4
        yearly: 7
      selector:
        matchExpressions:
        - key: k10.kasten.io/appNamespace
          operator: In
          values:
          - shop

- name: a workload without the label gets none
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}}
  verdicts:
    web: NotSelected
  expect: []
