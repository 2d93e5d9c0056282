brokers: {enabled: false}
exports: {enabled: false}
catalog: {enabled: false}
rules:
- name: team
  for: {apiVersion: v1, kind: Namespace, selector: eventing.knative.dev/injection=enabled}
  objects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: team}
    spec: {hard: {pods: "%pods%", requests.cpu: "8", requests.memory: 16Gi}}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: team}
    spec: {limits: [{type: Container, default: {cpu: 500m, memory: 512Mi}, defaultRequest: {cpu: 100m, memory: 128Mi}}]}
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: team}
    spec: {podSelector: {}, policyTypes: [Ingress], ingress: [{from: [{podSelector: {}}]}]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: team}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "${object.metadata.name}"}]
