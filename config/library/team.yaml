# Onboards each namespace labelled tier=team. Its pipeline can then go on after
#   kubectl wait --for=condition=Provisioned namespace/NAME
# Needs the pull secret platform/registry. These annotations of the namespace are optional:
#   team.example.com/admin, /edit, /view   Groups that get that role, with commas between. Only the first 100 of each
#                                          count, and none that starts with `system:`.
#   team.example.com/memory                The quota, up to 64Gi. Anything but a quantity of 1Gi or more means 8Gi.
# No value of theirs makes an expression fail, since that would hold up the guards too. But whoever may annotate the
# namespace chooses its admins, and whoever may label it can opt out.
# When the rule goes, the password and the team's settings stay, and all else is taken away.
rules:
- name: team
  for: {apiVersion: v1, kind: Namespace, selector: tier=team}
  statusCondition: Provisioned
  # What a team adds to these objects is removed again.
  mode: enforce
  # `kubectl replace` strips an object's marks, and this gets it back. It takes any object of the same name, so the
  # names start with `platform`.
  adopt: true
  variables:
  - name: groups
    expression: >-
      ['admin', 'edit', 'view'].transformMapEntry(index, role, {role:
        object.metadata.annotations[?('team.example.com/' + role)].orValue('')
          .findAll(r'[^,\s]([^,\n]*[^,\s])?', 100).distinct().filter(name, !name.startsWith('system:'))
          .map(name, {'apiGroup': 'rbac.authorization.k8s.io', 'kind': 'Group', 'name': name})})
  - {name: asked, expression: "object.metadata.annotations[?'team.example.com/memory'].orValue('').trim()"}
  - name: memory
    expression: >-
      !isQuantity(variables.asked) || quantity(variables.asked).isLessThan(quantity('1Gi')) ? quantity('8Gi') :
      quantity(variables.asked).isLessThan(quantity('64Gi')) ? quantity(variables.asked) : quantity('64Gi')

  patches:
  # Without `force`, a level that the namespace already has is a Conflict, and is not lost.
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: ${object.metadata.name}
      labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: default}
    chandler: {append: {imagePullSecrets: [{name: platform-registry}]}}

  copy:
  - {kind: Secret, namespace: platform, name: registry, to: {name: platform-registry}}

  objects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: platform}
    spec:
      hard: {pods: "50", requests.cpu: "8", limits.memory: "${variables.memory}"}
  - apiVersion: v1
    kind: LimitRange
    metadata: {name: platform}
    spec:
      limits:
      - {type: Container, defaultRequest: {cpu: 100m, memory: 128Mi}, default: {memory: 512Mi}}

  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: platform-default-deny}
    spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: platform-own-pods-and-dns}
    spec:
      podSelector: {}
      policyTypes: [Ingress, Egress]
      ingress: [{from: [{podSelector: {}}]}]
      egress:
      - to: [{podSelector: {}}]
      - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
        ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]

  # Each role is spelled out, so that `chandler manifests rbac` can grant `bind` on just these three.
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: platform-admin}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
    subjects: ${variables.groups.admin}
    chandler: {when: size(variables.groups.admin) > 0}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: platform-edit}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: ${variables.groups.edit}
    chandler: {when: size(variables.groups.edit) > 0}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: platform-view}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    subjects: ${variables.groups.view}
    chandler: {when: size(variables.groups.view) > 0}

  # These two are the team's to edit. One that it already has stays as it is.
  - apiVersion: v1
    kind: Secret
    metadata: {name: database}
    stringData: {username: "${object.metadata.name}"}
    chandler: {generate: {password: {length: 32}}, mode: ifAbsent, onRelease: keep}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {TEAM: "${object.metadata.name}", LOG_LEVEL: info}
    chandler: {mode: ifAbsent, onRelease: keep}
