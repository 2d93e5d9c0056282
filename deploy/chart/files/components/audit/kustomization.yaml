# The relay takes the API server's audit webhook, over TLS with a client certificate. It needs the Secret
# chandler-audit, and the API server needs the files in api-server/: see docs/audit.md. List it after relay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [service.yaml]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [30-audit.yaml=config.yaml]}

patches:
- target: {group: apps|serving.knative.dev, labelSelector: app.kubernetes.io/name=chandler}
  patch: |
    - {op: add, path: /spec/template/metadata/annotations/chandler.dev~1audit, value: webhook}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chandler-relay, namespace: chandler}
    spec:
      template:
        spec:
          containers:
          - name: relay
            env: [{name: PORT, value: "8443"}]
            ports: [{name: audit, containerPort: 8443}]
            volumeMounts: [{name: audit, mountPath: /var/run/chandler/audit, readOnly: true}]
          volumes: [{name: audit, secret: {secretName: chandler-audit}}]
