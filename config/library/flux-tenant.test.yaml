cases:
- name: a tenant's namespace gets its account, bound to cluster-admin there
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {toolkit.fluxcd.io/tenant: retail}}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      labels:
        toolkit.fluxcd.io/tenant: retail
      name: retail
      namespace: shop
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: cluster-admin
    subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: User
      name: flux:shop:retail
    - kind: ServiceAccount
      name: retail
      namespace: shop
  - apiVersion: v1
    kind: ServiceAccount
    metadata:
      labels:
        toolkit.fluxcd.io/tenant: retail
      name: retail
      namespace: shop

- name: an empty label and no label get nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: empty, labels: {toolkit.fluxcd.io/tenant: ""}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: quiet}}
  verdicts:
    flux-tenant/empty: NotSelected
    flux-tenant/quiet: NotSelected
  expect: []
