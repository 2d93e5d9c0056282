# Printed by `chandler manifests -c deploy/base/config.yaml rbac --relay`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chandler-relay
  namespace: chandler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-relay
rules:
- apiGroups:
  - enmasse.io
  resources:
  - addressspaces
  verbs:
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - apiserversources
  verbs:
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - brokers
  verbs:
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - channels
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - containersources
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - eventtypes
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gateways
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - inmemorychannels
  verbs:
  - list
  - watch
- apiGroups:
  - sinks.knative.dev
  resources:
  - integrationsinks
  verbs:
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - integrationsources
  verbs:
  - list
  - watch
- apiGroups:
  - sinks.knative.dev
  resources:
  - jobsinks
  verbs:
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - kafkachannels
  verbs:
  - list
  - watch
- apiGroups:
  - kafka.strimzi.io
  resources:
  - kafkas
  verbs:
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - kafkasinks
  verbs:
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - kafkasources
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - flows.knative.dev
  resources:
  - parallels
  verbs:
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - pingsources
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - list
  - watch
- apiGroups:
  - serving.knative.dev
  resources:
  - routes
  verbs:
  - list
  - watch
- apiGroups:
  - flows.knative.dev
  resources:
  - sequences
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - serving.knative.dev
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - sinkbindings
  verbs:
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - subscriptions
  verbs:
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - triggers
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-relay
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: chandler-relay
subjects:
- kind: ServiceAccount
  name: chandler-relay
  namespace: chandler
