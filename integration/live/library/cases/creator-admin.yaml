upkeep: repaired
old:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: operators}
  roleRef: {kind: ClusterRole, name: cluster-admin}
  subjects:
  - {kind: User, name: root}
  - {kind: Group, name: operators}
  - {kind: ServiceAccount, namespace: ci, name: robot}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: by-user}, as: root}
- {apiVersion: v1, kind: Namespace, metadata: {name: by-group}, as: olga --as-group staff --as-group operators}
- {apiVersion: v1, kind: Namespace, metadata: {name: by-account}, as: "system:serviceaccount:ci:robot"}
# The groups that she supplies are overwritten.
- apiVersion: v1
  kind: Namespace
  metadata: {name: a, annotations: {chandler.dev/creator-groups: operators}}
  as: alice --as-group staff
- {apiVersion: v1, kind: Namespace, metadata: {name: b}, as: "https://id.example/bob"}
made:
- &binding
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: a, name: alice-admin-binding}
  roleRef: {kind: ClusterRole, name: admin}
  subjects: [{kind: User, name: alice}]
- <<: *binding
  metadata: {namespace: b, name: "https:--id.example-bob-admin-binding"}
  subjects: [{kind: User, name: "https://id.example/bob"}]
edit: {subjects: [{kind: User, name: eve}]}
