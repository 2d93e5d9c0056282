cases:
- name: a labelled namespace gets a policy with that preset
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {dataprotection: gold}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: config.kio.kasten.io/v1alpha1
    kind: Policy
    metadata:
      name: shop-gold-backup
      namespace: kasten-io
    spec:
      actions:
      - action: backup
      comment: Made by chandler
      paused: false
      presetRef:
        name: gold
        namespace: kasten-io
      selector:
        matchExpressions:
        - key: k10.kasten.io/appNamespace
          operator: In
          values:
          - shop

- name: one that a policy already gives that preset gets none
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {dataprotection: gold}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
  - apiVersion: config.kio.kasten.io/v1alpha1
    kind: Policy
    metadata: {namespace: kasten-io, name: by-hand}
    spec:
      presetRef: {namespace: kasten-io, name: gold}
      selector: {matchExpressions: [{key: k10.kasten.io/appNamespace, operator: In, values: [shop]}]}
  verdicts:
    kasten-presets/shop: NotSelected
  expect: []

- name: an unknown preset gets none
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {dataprotection: tin}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
  verdicts:
    kasten-presets/shop: NotSelected
  expect: []
