# Kabaneros, Stacks and pairs of namespaces: see docs/pipelines.md. List it after relay and write.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [../../pipelines]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [30-pipelines.yaml=config.yaml]}

patches:
- {target: {kind: ClusterRole, name: chandler}, path: read.yaml}
- {target: {kind: ClusterRole, name: chandler, labelSelector: chandler.dev/access=write}, path: write.yaml}
- {target: {kind: ClusterRole, name: chandler-relay}, path: watch.yaml}
