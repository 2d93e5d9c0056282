upkeep: ifAbsent
kinds: [{group: config.kio.kasten.io, version: v1alpha1, kind: Policy}]
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
new:
- &workload
  apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: c, name: web, labels: {dataprotection: other}}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
- {<<: *workload, metadata: {namespace: a, name: web, labels: &label {dataprotection: kasten-example}}}
- {<<: *workload, metadata: {namespace: a, name: second, labels: *label}}
- {<<: *workload, kind: StatefulSet, metadata: {namespace: b, name: web, labels: *label}}
made:
- apiVersion: config.kio.kasten.io/v1alpha1
  kind: Policy
  metadata: {namespace: kasten-io, name: a-kasten-example-policy}
  spec:
    frequency: "@daily"
    retention: {daily: 7, weekly: 4, monthly: 12, yearly: 7}
    selector: {matchExpressions: [{key: k10.kasten.io/appNamespace, operator: In, values: [a]}]}
    actions:
    - action: backup
    - action: export
      exportParameters: {exportData: {enabled: true}, frequency: "@daily", profile: {name: test, namespace: kasten-io}}
- apiVersion: config.kio.kasten.io/v1alpha1
  kind: Policy
  metadata: {namespace: kasten-io, name: b-kasten-example-policy}
  spec: {selector: {matchExpressions: [{values: [b]}]}}
edit: {spec: {frequency: "@hourly"}}
