# Lets the worker create, update and release its targets.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [10-write.yaml=config.yaml]}

patches:
- target: {group: apps|serving.knative.dev, labelSelector: app.kubernetes.io/name=chandler}
  patch: |
    - {op: add, path: /spec/template/metadata/annotations/chandler.dev~1access, value: write}
- target: {kind: ClusterRole, name: chandler}
  patch: |
    - {op: add, path: /metadata/labels, value: {chandler.dev/access: write}}
    - {op: add, path: /rules/-, value: {apiGroups: [eventing.knative.dev], resources: [brokers], verbs: [create, patch]}}
    - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [configmaps, services], verbs: [create, patch, delete]}}
    - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [events], verbs: [create, patch]}}
