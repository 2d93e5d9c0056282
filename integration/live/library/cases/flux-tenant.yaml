upkeep: once
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: unlabelled}}
- {apiVersion: v1, kind: Namespace, metadata: {name: nameless, labels: {toolkit.fluxcd.io/tenant: ""}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {toolkit.fluxcd.io/tenant: blue}}}
made:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: &tenant {namespace: a, name: blue, labels: {toolkit.fluxcd.io/tenant: blue}}
  roleRef: {kind: ClusterRole, name: cluster-admin}
  subjects: [{kind: User, name: "flux:a:blue"}, {kind: ServiceAccount, namespace: a, name: blue}]
- {apiVersion: v1, kind: ServiceAccount, metadata: *tenant}
edit: {subjects: [{kind: User, name: eve}]}
