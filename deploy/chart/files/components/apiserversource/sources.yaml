# Printed by `chandler manifests -c deploy/base/config.yaml sources --with serving.knative.dev/v1`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chandler-source
  namespace: chandler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-source
rules:
- apiGroups:
  - sources.knative.dev
  resources:
  - apiserversources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - brokers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - channels
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - containersources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - eventtypes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - inmemorychannels
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - kafkasources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - flows.knative.dev
  resources:
  - parallels
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - pingsources
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - serving.knative.dev
  resources:
  - routes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - flows.knative.dev
  resources:
  - sequences
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - serving.knative.dev
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - sources.knative.dev
  resources:
  - sinkbindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - messaging.knative.dev
  resources:
  - subscriptions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - eventing.knative.dev
  resources:
  - triggers
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-source
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: chandler-source
subjects:
- kind: ServiceAccount
  name: chandler-source
  namespace: chandler
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: chandler-customresourcedefinitions
  namespace: chandler
spec:
  mode: Reference
  resources:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
  serviceAccountName: chandler-source
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: chandler-events
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: chandler-namespaces
  namespace: chandler
spec:
  mode: Resource
  resources:
  - apiVersion: v1
    kind: Namespace
  serviceAccountName: chandler-source
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: chandler-events
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: chandler-objects
  namespace: chandler
spec:
  mode: Resource
  namespaceSelector: {}
  resources:
  - apiVersion: sources.knative.dev/v1
    kind: ApiServerSource
  - apiVersion: eventing.knative.dev/v1
    kind: Broker
  - apiVersion: messaging.knative.dev/v1
    kind: Channel
  - apiVersion: v1
    kind: ConfigMap
    selector:
      matchLabels:
        chandler.dev/instance: default
  - apiVersion: sources.knative.dev/v1
    kind: ContainerSource
  - apiVersion: eventing.knative.dev/v1beta2
    kind: EventType
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
  - apiVersion: messaging.knative.dev/v1
    kind: InMemoryChannel
  - apiVersion: sources.knative.dev/v1
    kind: KafkaSource
  - apiVersion: flows.knative.dev/v1
    kind: Parallel
  - apiVersion: sources.knative.dev/v1
    kind: PingSource
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: rolebinding
  - apiVersion: flows.knative.dev/v1
    kind: Sequence
  - apiVersion: v1
    kind: Service
  - apiVersion: sources.knative.dev/v1
    kind: SinkBinding
  - apiVersion: messaging.knative.dev/v1
    kind: Subscription
  - apiVersion: eventing.knative.dev/v1
    kind: Trigger
  serviceAccountName: chandler-source
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: chandler-events
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: chandler-serving-knative-dev-v1
  namespace: chandler
spec:
  mode: Resource
  namespaceSelector: {}
  resources:
  - apiVersion: serving.knative.dev/v1
    kind: Route
  - apiVersion: serving.knative.dev/v1
    kind: Service
  serviceAccountName: chandler-source
  sink:
    ref:
      apiVersion: eventing.knative.dev/v1
      kind: Broker
      name: chandler-events
