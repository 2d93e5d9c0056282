upkeep: repaired
vars: {exemptRoles: [], exemptGroups: [cluster-admin]}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: by-group}, as: olga --as-group cluster-admin}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}, as: alice --as-group staff}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}, as: "root --as-group system:masters"}
made:
- &binding
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {namespace: a, name: alice-admin-binding}
  roleRef: {kind: ClusterRole, name: admin}
  subjects: [{kind: User, name: alice}]
- {<<: *binding, metadata: {namespace: b, name: root-admin-binding}, subjects: [{kind: User, name: root}]}
edit: {subjects: [{kind: User, name: eve}]}
