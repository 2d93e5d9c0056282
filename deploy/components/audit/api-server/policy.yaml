# The first rule that matches decides, and a request that matches none is not recorded.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  verbs: [get, list, watch]
# Keep this above any rule that records bodies: these hold credentials.
- level: Metadata
  resources:
  - {group: "", resources: [secrets, serviceaccounts/token]}
  - {group: authentication.k8s.io, resources: [tokenreviews]}
# The subjects, so that a result can say who caused it. Add those of your own rules.
- level: RequestResponse
  resources:
  - {group: "", resources: [namespaces, "namespaces/*", services]}
  - {group: networking.k8s.io, resources: [ingresses]}
  - {group: eventing.knative.dev}
  - {group: messaging.knative.dev}
  - {group: kabanero.io}
