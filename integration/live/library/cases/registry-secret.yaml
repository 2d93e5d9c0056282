upkeep: repaired
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: old}}
- &secret
  apiVersion: v1
  kind: Secret
  metadata: {namespace: default, name: regcred, labels: {team: platform}, annotations: {note: shared}}
  type: kubernetes.io/dockerconfigjson
  data: {.dockerconfigjson: e30=}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
made:
- {<<: *secret, metadata: {namespace: a, name: regcred, labels: {team: platform}, annotations: {note: shared}}}
- {<<: *secret, metadata: {namespace: b, name: regcred}}
edit: {data: {.dockerconfigjson: eyJhdXRocyI6e319}}
lastGoesWith: /api/v1/namespaces/default/secrets/regcred
