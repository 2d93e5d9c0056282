# A catalog with AsyncAPI definitions. For each namespace labelled team=NAME, it also has a System, the namespace as a
# Resource in that System, and the team as a Group. Backstage has to allow those three kinds: see docs/entities.md.
cluster:
  access: read

brokers: {enabled: false}

catalog:
  definitions: asyncapi
  # The usual subject of a SinkBinding.
  subscribers: [deployments.apps/v1]

rules:
- name: team-catalog
  for: {apiVersion: v1, kind: Namespace, selector: team}
  variables:
  - {name: team, expression: object.metadata.labels.team}
  entities:
  - apiVersion: backstage.io/v1alpha1
    kind: System
    metadata: {name: "${object.metadata.name}"}
    spec: {owner: "${variables.team}"}
  - apiVersion: backstage.io/v1alpha1
    kind: Resource
    metadata: {namespace: "${object.metadata.name}", name: namespace, title: "Namespace ${object.metadata.name}"}
    spec: {type: kubernetes-namespace, owner: "default/${variables.team}", system: "default/${object.metadata.name}"}
  # A team's namespaces all claim the same Group, which stays until the last of them has gone.
  # Leave it out if Backstage gets its Groups from elsewhere.
  - apiVersion: backstage.io/v1alpha1
    kind: Group
    metadata: {name: "${variables.team}"}
    spec: {type: team, children: []}
