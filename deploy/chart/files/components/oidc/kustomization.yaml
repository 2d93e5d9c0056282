# The worker takes events only from its own Triggers. Knative Eventing needs `authentication-oidc: enabled` first.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [policy.yaml]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [20-oidc.yaml=config.yaml]}

patches:
- target: {group: apps|serving.knative.dev, labelSelector: app.kubernetes.io/name=chandler}
  patch: |
    - {op: add, path: /spec/template/metadata/annotations/chandler.dev~1senders, value: oidc}
- target: {kind: Trigger, name: chandler-changes|chandler-audit}
  patch: |
    - {op: add, path: /spec/subscriber/audience, value: chandler}
