cases:
- name: the creator is bound to admin, under a name that a RoleBinding can have
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {chandler.dev/creator: oidc/alice}}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: admins}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: User, name: root}]
  verdicts:
    shop: Selected
  expect:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: oidc-alice-admin-binding
      namespace: shop
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: admin
    subjects:
    - apiGroup: rbac.authorization.k8s.io
      kind: User
      name: oidc/alice

- name: a cluster admin is exempt
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {chandler.dev/creator: root}}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: admins}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects: [{kind: User, name: root}]
  verdicts:
    shop: NotSelected
  expect: []

- name: a member of an exempt group is exempt
  vars: {exemptGroups: [platform]}
  objects:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, annotations: {chandler.dev/creator: bob, chandler.dev/creator-groups: "devs\nplatform"}}
  verdicts:
    shop: NotSelected
  expect: []

- name: a namespace with no known creator gets nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  verdicts:
    creator-admin/shop: NotSelected
  expect: []
