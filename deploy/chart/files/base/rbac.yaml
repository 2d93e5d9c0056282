# Printed by `chandler manifests -c deploy/base/config.yaml rbac`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chandler
  namespace: chandler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler
rules:
- apiGroups:
  - enmasse.io
  resources:
  - addressspaces
  verbs:
  - get
  - list
- apiGroups:
  - sources.knative.dev
  resources:
  - apiserversources
  verbs:
  - get
  - list
- apiGroups:
  - eventing.knative.dev
  resources:
  - brokers
  verbs:
  - get
  - list
- apiGroups:
  - messaging.knative.dev
  resources:
  - channels
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
- apiGroups:
  - sources.knative.dev
  resources:
  - containersources
  verbs:
  - get
  - list
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
- apiGroups:
  - eventing.knative.dev
  resources:
  - eventtypes
  verbs:
  - get
  - list
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gateways
  verbs:
  - get
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
- apiGroups:
  - messaging.knative.dev
  resources:
  - inmemorychannels
  verbs:
  - get
  - list
- apiGroups:
  - sinks.knative.dev
  resources:
  - integrationsinks
  verbs:
  - get
  - list
- apiGroups:
  - sources.knative.dev
  resources:
  - integrationsources
  verbs:
  - get
  - list
- apiGroups:
  - sinks.knative.dev
  resources:
  - jobsinks
  verbs:
  - get
  - list
- apiGroups:
  - messaging.knative.dev
  resources:
  - kafkachannels
  verbs:
  - get
  - list
- apiGroups:
  - kafka.strimzi.io
  resources:
  - kafkas
  verbs:
  - get
  - list
- apiGroups:
  - eventing.knative.dev
  resources:
  - kafkasinks
  verbs:
  - get
  - list
- apiGroups:
  - sources.knative.dev
  resources:
  - kafkasources
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
- apiGroups:
  - flows.knative.dev
  resources:
  - parallels
  verbs:
  - get
  - list
- apiGroups:
  - sources.knative.dev
  resources:
  - pingsources
  verbs:
  - get
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
- apiGroups:
  - serving.knative.dev
  resources:
  - routes
  verbs:
  - get
  - list
- apiGroups:
  - flows.knative.dev
  resources:
  - sequences
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
- apiGroups:
  - serving.knative.dev
  resources:
  - services
  verbs:
  - get
  - list
- apiGroups:
  - sources.knative.dev
  resources:
  - sinkbindings
  verbs:
  - get
  - list
- apiGroups:
  - messaging.knative.dev
  resources:
  - subscriptions
  verbs:
  - get
  - list
- apiGroups:
  - eventing.knative.dev
  resources:
  - triggers
  verbs:
  - get
  - list
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: chandler
subjects:
- kind: ServiceAccount
  name: chandler
  namespace: chandler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-source-observer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: source-observer
subjects:
- kind: ServiceAccount
  name: chandler
  namespace: chandler
