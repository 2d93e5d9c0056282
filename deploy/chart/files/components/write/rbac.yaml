apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: chandler, namespace: chandler}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [chandler-state-default], verbs: [get, create, patch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [chandler-state-default], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chandler, namespace: chandler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chandler}
subjects: [{kind: ServiceAccount, name: chandler, namespace: chandler}]
