# Each rule makes one object. Three are the same in every namespace, four have its name, and three read its labels.
brokers: {enabled: false}
exports: {enabled: false}
catalog: {enabled: false}
rules:
- name: quota
  for: &team {apiVersion: v1, kind: Namespace, selector: eventing.knative.dev/injection=enabled}
  objects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: team}
    spec: {hard: {pods: "%pods%", requests.cpu: "${object.metadata.labels[?'example.com/cpu'].orValue('8')}"}}
- name: limits
  for: *team
  objects:
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: team}
    spec: {limits: [{type: Container, default: {cpu: 500m, memory: 512Mi}}]}
- name: deny
  for: *team
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: deny}
    spec: {podSelector: {}, policyTypes: [Ingress]}
- name: within
  for: *team
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: within}
    spec:
      podSelector: {}
      ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "${object.metadata.name}"}}}]}]
- name: editors
  for: *team
  objects:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: editors}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "${object.metadata.name}-editors"}]
- name: viewers
  for: *team
  objects:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: viewers}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "${object.metadata.name}-viewers"}]
- name: account
  for: *team
  objects:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}, automountServiceAccountToken: false}
- name: endpoints
  for: *team
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: endpoints}
    data: {registry: "registry.example.com/${object.metadata.name}"}
- name: owner
  for: *team
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: owner}
    data: {owner: "${object.metadata.labels[?'example.com/owner'].orValue(object.metadata.name)}"}
- name: logging
  for: *team
  when: "!('example.com/no-logs' in object.metadata.labels)"
  objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: logging}, data: {level: info}}
