# A namespace in which a Deployment or a StatefulSet is labelled dataprotection=kasten-example gets one daily backup
# policy, which may then be edited. Needs Kasten in kasten-io. Put in your own label, retention and location profile.
rules:
- name: kasten-workloads
  for:
  - {apiVersion: apps/v1, kind: Deployment, selector: dataprotection=kasten-example}
  - {apiVersion: apps/v1, kind: StatefulSet, selector: dataprotection=kasten-example}
  targetNamespaces: [kasten-io]
  mode: ifAbsent
  onRelease: keep
  objects:
  - apiVersion: config.kio.kasten.io/v1alpha1
    kind: Policy
    metadata:
      namespace: kasten-io
      name: ${object.metadata.namespace}-${object.metadata.labels.dataprotection}-policy
    spec:
      comment: Made by chandler
      selector:
        matchExpressions: [{key: k10.kasten.io/appNamespace, operator: In, values: ["${object.metadata.namespace}"]}]
      frequency: "@daily"
      retention: {daily: 7, weekly: 4, monthly: 12, yearly: 7}
      actions:
      - {action: backup}
      - action: export
        exportParameters: {frequency: "@daily", exportData: {enabled: true}, profile: {namespace: kasten-io, name: test}}
