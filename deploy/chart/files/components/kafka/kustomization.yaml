# Three workers that share a topic. The relay publishes to it, and results go to a topic too. List it after write.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [budget.yaml]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [30-kafka.yaml=config.yaml]}

patches:
- target: {group: apps|serving.knative.dev, labelSelector: app.kubernetes.io/name=chandler}
  patch: |
    - {op: add, path: /spec/template/metadata/annotations/chandler.dev~1transport, value: kafka}
- target: {group: serving.knative.dev, name: chandler}
  patch: |
    - {op: replace, path: /spec/template/metadata/annotations/autoscaling.knative.dev~1min-scale, value: "3"}
    - {op: replace, path: /spec/template/metadata/annotations/autoscaling.knative.dev~1max-scale, value: "3"}
- target: {kind: Deployment, name: chandler}
  patch: |
    - {op: replace, path: /spec/replicas, value: 3}
# K_SINK would go before the topics.
- target: {kind: SinkBinding, name: chandler-results|chandler-relay}
  patch: |
    {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
- target: {kind: Deployment, name: chandler-relay}
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chandler-relay}
    spec:
      template:
        spec:
          containers: [{name: relay, env: [{name: K_SINK, $patch: delete}]}]
