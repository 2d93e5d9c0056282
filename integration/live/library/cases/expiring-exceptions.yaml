upkeep: once
kinds:
- {group: kyverno.io, version: v2, kind: PolicyException}
- {group: kyverno.io, version: v2, kind: ClusterCleanupPolicy, scope: Cluster}
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- &exception {apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {namespace: a, name: old}}
new:
- {<<: *exception, metadata: {namespace: a, name: one}}
- {<<: *exception, metadata: {namespace: a, name: two}}
made:
- &cleanup
  apiVersion: kyverno.io/v2
  kind: ClusterCleanupPolicy
  metadata: {name: polex-a-one-(uid of one), labels: {kyverno.io/automated: "true"}}
  spec:
    schedule: (four hours after one)
    match: {any: [{resources: {kinds: [PolicyException], namespaces: [a], names: [one]}}]}
- {<<: *cleanup, metadata: {name: polex-a-two-(uid of two)}, spec: {schedule: (four hours after two)}}
edit: {spec: {schedule: 0 0 1 1 *}}
