upkeep: once
kinds: [{group: config.kio.kasten.io, version: v1alpha1, kind: Policy}]
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: kasten-io}}
- &policy
  apiVersion: config.kio.kasten.io/v1alpha1
  kind: Policy
  metadata: {namespace: kasten-io, name: theirs}
  spec: {presetRef: {name: gold}, selector: {matchExpressions: [{values: [covered, b]}]}}
- {<<: *policy, metadata: {namespace: kasten-io, name: without-preset}, spec: {}}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: covered, labels: {dataprotection: gold}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: unknown, labels: {dataprotection: tin}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {dataprotection: gold}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {dataprotection: silver}}}
made:
- <<: *policy
  metadata: {namespace: kasten-io, name: a-gold-backup}
  spec:
    paused: false
    actions: [{action: backup}]
    presetRef: {namespace: kasten-io, name: gold}
    selector: {matchExpressions: [{key: k10.kasten.io/appNamespace, operator: In, values: [a]}]}
- {<<: *policy, metadata: {namespace: kasten-io, name: b-silver-backup}, spec: {presetRef: {name: silver}}}
edit: {spec: {paused: true}}
