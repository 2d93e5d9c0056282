# A Deployment in place of everything Knative. The relay posts straight to the worker, with a token of its
# ServiceAccount, and results go to the worker's stdout unless you set results.sink. List it after relay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [worker.yaml]

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [20-plain.yaml=config.yaml]}

patches:
- target:
    group: .*\.knative\.dev
    name: chandler(-events|-results|-dead-letters|-changes|-audit|-relay)?
  patch: |
    {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
- target: {kind: EventType, name: chandler-.*}
  patch: |
    {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: chandler-relay, namespace: chandler}
    spec:
      template:
        spec:
          containers:
          - name: relay
            env: [{name: K_SINK, value: "http://chandler.chandler.svc"}]
            volumeMounts: [{name: sink-token, mountPath: /var/run/chandler/sink, readOnly: true}]
          volumes:
          - name: sink-token
            projected:
              sources: [{serviceAccountToken: {audience: chandler, path: token}}]
- target: {kind: NetworkPolicy, name: chandler-worker}
  patch: |
    - op: replace
      path: /spec/ingress
      value:
      - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: chandler, app.kubernetes.io/component: relay}
        ports: [{port: 8080, protocol: TCP}]
