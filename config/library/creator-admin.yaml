# Whoever creates a namespace is bound to `admin` in it, unless they are exempt: by a ClusterRoleBinding to one of
# vars.exemptRoles (unset: cluster-admin), or by being in one of vars.exemptGroups (unset: none).
# Needs the component `creator` (docs/creator.md), and deploy/admission/creator-groups.yaml to know the creator's groups.
rules:
- name: creator-admin
  for: {apiVersion: v1, kind: Namespace}
  lookups: [clusterrolebindings.rbac.authorization.k8s.io/v1]
  variables:
  - {name: creator, expression: "object.metadata.annotations[?'chandler.dev/creator'].orValue('')"}
  - name: groups
    expression: object.metadata.annotations[?'chandler.dev/creator-groups'].orValue('').split('\n')
  - name: hasExemptRole
    expression: >-
      lookup('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', '').exists(binding,
        binding.roleRef.name in vars.?exemptRoles.orValue(['cluster-admin']) &&
        binding.?subjects.orValue([]).exists(who,
          who.kind == 'Group' ? who.name in variables.groups :
          who.kind == 'User' ? who.name == variables.creator :
          'system:serviceaccount:' + who.namespace + ':' + who.name == variables.creator))
  when: >-
    variables.creator != '' && !variables.hasExemptRole &&
    !sets.intersects(variables.groups, vars.?exemptGroups.orValue([]))
  mode: enforce
  objects:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      # A user's name can have these two characters, and a RoleBinding's cannot.
      name: ${variables.creator.replace('/', '-').replace('%', '-')}-admin-binding
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
    subjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "${variables.creator}"}
