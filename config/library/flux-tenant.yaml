# A namespace labelled toolkit.fluxcd.io/tenant=NAME starts with the account NAME, which Flux acts as, and which may do
# anything in that namespace. The worker needs `bind` on cluster-admin, so it could hand that out in any namespace.
rules:
- name: flux-tenant
  for: {apiVersion: v1, kind: Namespace, selector: toolkit.fluxcd.io/tenant}
  variables:
  - {name: tenant, expression: "object.metadata.labels['toolkit.fluxcd.io/tenant']"}
  when: variables.tenant != ''
  mode: once
  onRelease: keep
  objects:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: &tenant
      name: ${variables.tenant}
      labels: {toolkit.fluxcd.io/tenant: "${variables.tenant}"}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: *tenant
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
    subjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "flux:${object.metadata.name}:${variables.tenant}"}
    - {kind: ServiceAccount, namespace: "${object.metadata.name}", name: "${variables.tenant}"}
