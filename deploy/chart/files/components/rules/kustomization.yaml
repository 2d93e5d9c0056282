# Rule objects: see docs/rule-objects.md. List it after relay and write.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [../../rules]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [35-rules.yaml=config.yaml]}

patches:
- target: {kind: ClusterRole, name: chandler}
  patch: |
    - {op: add, path: /rules/-, value: {apiGroups: [chandler.dev], resources: [rules], verbs: [get, list]}}
    - op: add
      path: /rules/-
      value: {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [rules.chandler.dev], verbs: [get]}
- target: {kind: ClusterRole, name: chandler, labelSelector: chandler.dev/access=write}
  patch: |
    - {op: add, path: /rules/-, value: {apiGroups: [chandler.dev], resources: [rules/status], verbs: [patch]}}
- target: {kind: ClusterRole, name: chandler-relay}
  patch: |
    - {op: add, path: /rules/-, value: {apiGroups: [chandler.dev], resources: [rules], verbs: [list, watch]}}
