cases:
- name: a team gets everything, with no system group and at most 64Gi
  objects:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {tier: team}
      annotations:
        team.example.com/admin: "leads, system:authenticated"
        team.example.com/view: support,auditors
        team.example.com/memory: 1Ti
  - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: default}}
  - apiVersion: v1
    kind: Secret
    metadata: {namespace: platform, name: registry}
    type: kubernetes.io/dockerconfigjson
  verdicts:
    shop: Selected
  expect:
  - apiVersion: v1
    chandler:
      patch: true
    kind: Namespace
    metadata:
      labels:
        pod-security.kubernetes.io/enforce: restricted
        pod-security.kubernetes.io/warn: restricted
      name: shop
  - apiVersion: v1
    data:
      LOG_LEVEL: info
      TEAM: shop
    kind: ConfigMap
    metadata:
      name: settings
      namespace: shop
  - apiVersion: v1
    kind: LimitRange
    metadata:
      name: platform
      namespace: shop
    spec:
      limits:
      - default:
          memory: 512Mi
        defaultRequest:
          cpu: 100m
          memory: 128Mi
        type: Container
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: platform-default-deny
      namespace: shop
    spec:
      podSelector: {}
      policyTypes:
      - Ingress
      - Egress
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: platform-own-pods-and-dns
      namespace: shop
    spec:
      egress:
      - to:
        - podSelector: {}
      - ports:
        - port: 53
          protocol: UDP
        - port: 53
          protocol: TCP
        to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ingress:
      - from:
        - podSelector: {}
      podSelector: {}
      policyTypes:
      - Ingress
      - Egress
  - apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: platform
      namespace: shop
    spec:
      hard:
        limits.memory: 64Gi
        pods: "50"
        requests.cpu: "8"
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: platform-admin
      namespace: shop
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: admin
    subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: Group
      name: leads
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: platform-view
      namespace: shop
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: view
    subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: Group
      name: support
    - apiGroup: rbac.authorization.k8s.io
      kind: Group
      name: auditors
  - apiVersion: v1
    data:
      username: c2hvcA==
    kind: Secret
    metadata:
      name: database
      namespace: shop
  - apiVersion: v1
    kind: Secret
    metadata:
      name: platform-registry
      namespace: shop
  - apiVersion: v1
    chandler:
      append:
        imagePullSecrets:
        - name: platform-registry
      patch: true
    kind: ServiceAccount
    metadata:
      name: default
      namespace: shop

- name: a namespace of another tier gets nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: system}}}
  - apiVersion: v1
    kind: Secret
    metadata: {namespace: platform, name: registry}
    type: kubernetes.io/dockerconfigjson
  verdicts:
    team/shop: NotSelected
  expect: []
