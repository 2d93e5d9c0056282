# What `chandler manifests audit-policy` prints for the config of deploy/base. Print it again for yours.
# The first rule that matches decides. Keep the one for credentials above every other.
---
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages:
- RequestReceived
rules:
- level: Metadata
  resources:
  - group: ""
    resources:
    - secrets
    - serviceaccounts/token
  - group: authentication.k8s.io
    resources:
    - tokenreviews
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- level: None
  verbs:
  - get
  - list
  - watch
- level: Metadata
  resources:
  - group: apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    - customresourcedefinitions/status
    - customresourcedefinitions/scale
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- level: RequestResponse
  resources:
  - group: ""
    resources:
    - configmaps
    - configmaps/status
    - configmaps/scale
    - namespaces
    - namespaces/status
    - namespaces/finalize
    - services
    - services/status
    - services/scale
  - group: enmasse.io
    resources:
    - addressspaces
    - addressspaces/status
    - addressspaces/scale
  - group: eventing.knative.dev
    resources:
    - brokers
    - brokers/status
    - brokers/scale
    - eventtypes
    - eventtypes/status
    - eventtypes/scale
    - kafkasinks
    - kafkasinks/status
    - kafkasinks/scale
    - triggers
    - triggers/status
    - triggers/scale
  - group: flows.knative.dev
    resources:
    - parallels
    - parallels/status
    - parallels/scale
    - sequences
    - sequences/status
    - sequences/scale
  - group: gateway.networking.k8s.io
    resources:
    - gateways
    - gateways/status
    - gateways/scale
  - group: kafka.strimzi.io
    resources:
    - kafkas
    - kafkas/status
    - kafkas/scale
  - group: messaging.knative.dev
    resources:
    - channels
    - channels/status
    - channels/scale
    - inmemorychannels
    - inmemorychannels/status
    - inmemorychannels/scale
    - kafkachannels
    - kafkachannels/status
    - kafkachannels/scale
    - subscriptions
    - subscriptions/status
    - subscriptions/scale
  - group: networking.k8s.io
    resources:
    - ingresses
    - ingresses/status
    - ingresses/scale
  - group: rbac.authorization.k8s.io
    resources:
    - rolebindings
    - rolebindings/status
    - rolebindings/scale
  - group: serving.knative.dev
    resources:
    - routes
    - routes/status
    - routes/scale
    - services
    - services/status
    - services/scale
  - group: sinks.knative.dev
    resources:
    - integrationsinks
    - integrationsinks/status
    - integrationsinks/scale
    - jobsinks
    - jobsinks/status
    - jobsinks/scale
  - group: sources.knative.dev
    resources:
    - apiserversources
    - apiserversources/status
    - apiserversources/scale
    - containersources
    - containersources/status
    - containersources/scale
    - integrationsources
    - integrationsources/status
    - integrationsources/scale
    - kafkasources
    - kafkasources/status
    - kafkasources/scale
    - pingsources
    - pingsources/status
    - pingsources/scale
    - sinkbindings
    - sinkbindings/status
    - sinkbindings/scale
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
