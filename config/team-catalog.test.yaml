cases:
- name: a team's namespace gets a System, a Resource and a Group
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: sales}}}
  verdicts:
    shop: Selected
  expect:
  - apiVersion: backstage.io/v1alpha1
    kind: Group
    metadata: {namespace: default, name: sales}
    spec: {type: team, children: []}
  - apiVersion: backstage.io/v1alpha1
    kind: System
    metadata: {namespace: default, name: shop}
    spec: {owner: sales}
  - apiVersion: backstage.io/v1alpha1
    kind: Resource
    metadata: {namespace: shop, name: namespace, title: Namespace shop}
    spec: {type: kubernetes-namespace, owner: default/sales, system: default/shop}
- name: a label without a value names no team
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: ""}}}
  verdicts:
    shop: RuleError
  expect: []
