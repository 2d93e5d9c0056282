# The Secret platform/registry in every namespace, except those labelled pull-secret=none.
cluster:
  access: write

brokers: {enabled: false}
catalog: {enabled: false}

rules:
- name: pull-secret
  for: {apiVersion: v1, kind: Namespace, selector: pull-secret!=none}
  copy:
  - {kind: Secret, namespace: platform, name: registry}
