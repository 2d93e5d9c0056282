# What the hub and the lone worker both run by, beside the default sections. A kind that is added here needs a listing in
# peers/load/member.go.
query: {kinds: [serviceaccounts/v1, configmaps/v1]}
rules:
- name: quota
  for: {apiVersion: v1, kind: Namespace}
  objects:
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: default}
    # So every event about a Namespace has a result.
    spec: {hard: {pods: "${object.metadata.annotations.revision}"}}
- name: deployer
  for: {apiVersion: v1, kind: Namespace}
  objects:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
- name: budget
  for: {apiVersion: apps/v1, kind: Deployment}
  when: object.metadata.name == 'web'
  objects:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: "${object.metadata.name}"}
    spec: {selector: "${object.spec.selector}", maxUnavailable: 1}
