cases:
- name: a namespace gets a copy unless it is labelled to have none
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: quiet, labels: {pull-secret: none}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: platform, labels: {pull-secret: none}}}
  - apiVersion: v1
    kind: Secret
    metadata: {namespace: platform, name: registry}
    type: kubernetes.io/dockerconfigjson
  verdicts:
    shop: Selected
    pull-secret/quiet: NotSelected
  expect:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: registry
      namespace: shop

- name: a missing source needs attention
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  verdicts:
    shop: SourceMissing
  expect: []
