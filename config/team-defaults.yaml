# For each namespace labelled tier=team: a quota, a NetworkPolicy, and access for the team's groups.
# Whoever may annotate a namespace chooses its quota and its groups, so that should be the platform team alone.
cluster:
  access: write

brokers: {enabled: false}
catalog: {enabled: false}

rules:
- name: team-defaults
  for: {apiVersion: v1, kind: Namespace, selector: {matchLabels: {tier: team}}}
  # What a team adds to these objects is removed again.
  mode: enforce
  when: "!('legacy' in object.metadata.labels)"
  objects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: default}
    spec: {hard: {pods: "${object.metadata.annotations[?'pods'].orValue('20')}"}}
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: same-namespace}
    spec:
      podSelector: {}
      policyTypes: [Ingress]
      ingress: [{from: [{podSelector: {}}]}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: team}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: >-
      ${object.metadata.annotations[?'groups'].orValue(object.metadata.name).split(',')
      .map(group, {'apiGroup': 'rbac.authorization.k8s.io', 'kind': 'Group', 'name': group.trim()})}
