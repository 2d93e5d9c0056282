# docs/deploying.md says what each choice does and needs.

image:
  # Required: the image that you built from the Dockerfile and pushed, like registry.example.com/chandler.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  # Like sha256:0123…. With it, the tag is not used.
  digest: ""
  # Empty: Kubernetes chooses.
  pullPolicy: ""
# Like [{name: registry}].
imagePullSecrets: []

# standalone: a worker for this cluster. hub: workers for a fleet, on Kafka. member: a relay that reports to a hub.
# Neither a hub nor a member uses Knative.
role: standalone

# false: a Deployment and a Service in place of all that is Knative.
knative: true
# Where events come from: relay, apiserversource, or none if you bring your own.
source: relay
# Lets the worker create, update and release targets. Without it, it only reads.
write: false
# Reads rules from Rule objects too. Whoever may write a Rule has the worker's power.
ruleObjects: false
# The worker takes events only from its Triggers. Knative Eventing needs authentication-oidc: enabled.
oidc: false
# Kabaneros and Stacks. Set config.pipelines.archiveUrls too.
pipelines: false
# Three workers that share a topic. Set config.kafka.brokers too.
kafka: false
# The relay takes the API server's audit webhook. It needs the Secret chandler-audit.
audit: false
# A PodMonitor, alerts and a dashboard, for the Prometheus Operator.
monitoring: false
# An admission policy that gives a Trigger without spec.broker its namespace's Broker.
triggerDefaulting: false
# Admission policies that record who created each Namespace.
creator: false
# Of the mutating policies of those two: v1 for Kubernetes 1.36, or v1beta1 for 1.34 and 1.35.
admissionVersion: v1
# false: you install the CRDs that ruleObjects and pipelines need.
crds: true

# Your own keys, laid over the chart's. config/default.yaml has them all. No text in it is run as a template.
# Maps are merged and lists are replaced, so keep rolebindings.rbac.authorization.k8s.io/v1 if you set query.kinds.
config: {}

# For role: hub. Set config.kafka.brokers too. Its pods take the values under `worker`.
hub:
  # A Secret with the key `token`, which the replicas show each other.
  tokenSecret: chandler-fleet
  # Secrets whose keys are clusters' names: each one's token for POST /clusters/NAME, and each one's kubeconfig.
  memberTokenSecrets: []
  kubeconfigSecrets: []
  # The entries of fleet.clusters. The chart fills in tokenFile and kubeconfig, from those Secrets.
  # Like [{name: "prod-*", labels: {env: prod}}, {name: lab, access: write}].
  clusters: []
  # Who can reach its main port besides the replicas, as the peers of a NetworkPolicy. Empty: anybody.
  allowFrom: []

# For role: member. Give it the hub's rules under `config`, so that it watches their kinds.
member:
  # Required: this cluster's name in the fleet.
  name: ""
  # Like https://hub.example.com. Empty: the relay publishes to its topic at config.kafka.brokers.
  hubUrl: ""
  # With hubUrl: a Secret with the key `token`, which holds this cluster's token.
  tokenSecret: chandler-member
  # read or write: a ServiceAccount for the hub, with those permissions and worker.extraRules.
  access: none

# For every object of the chart. The pods have podLabels and podAnnotations.
labels: {}
annotations: {}

# The flags that you have enabled in Knative Serving's config-features, like kubernetes.podspec-tolerations.
# The chart refuses a value for the worker that Serving would refuse without one, and names the flag.
knativeFeatures: []

worker:
  # More than 1 needs kafka, or a hub. Unset: 3 with either, and 1 without.
  # replicas: 3
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  # More rules for its ClusterRole, like {apiGroups: [""], resources: [resourcequotas], verbs: [get, list]}.
  extraRules: []

relay:
  # A second relay is harmless, and sends every event again.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraRules: []
