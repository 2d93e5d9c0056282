cases:
- name: a team gets the default quota, and its own name as its group
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: team}}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: same-namespace
      namespace: shop
    spec:
      ingress:
      - from:
        - podSelector: {}
      podSelector: {}
      policyTypes:
      - Ingress
  - apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: default
      namespace: shop
    spec:
      hard:
        pods: "20"
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: team
      namespace: shop
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: edit
    subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: Group
      name: shop

- name: annotations choose the quota and the groups
  objects:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, labels: {tier: team}, annotations: {pods: "5", groups: "devs, ops"}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: same-namespace
      namespace: shop
    spec:
      ingress:
      - from:
        - podSelector: {}
      podSelector: {}
      policyTypes:
      - Ingress
  - apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: default
      namespace: shop
    spec:
      hard:
        pods: "5"
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: team
      namespace: shop
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: edit
    subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: Group
      name: devs
    - apiGroup: rbac.authorization.k8s.io
      kind: Group
      name: ops

- name: a legacy team and any other namespace get nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: old, labels: {tier: team, legacy: "true"}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: quiet}}
  verdicts:
    old: NotSelected
    quiet: NotSelected
  expect: []
