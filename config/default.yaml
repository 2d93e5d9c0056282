# Every key, with its default. A key that is left out has this value.
# A running worker reloads the file when it changes, except for keys marked "restart".
# The config can also be a folder of such files: see docs/operations.md.

# Tells this installation's targets from another's in the same cluster. Restart.
instance: default

# Nothing is written in these namespaces. * stands for any text.
protectedNamespaces: [kube-*, knative-*]

cluster:
  # none: use events alone, and announce what should exist.
  # read: also list from the API server, which repairs lost events.
  # write: also create, update and release targets. Restart.
  access: none
  # Goes into every result's source and every entity's name, so that clusters can share a sink. Restart.
  name: ""
  # Describe this cluster to rules, which read cluster.name and cluster.labels. For example {env: prod}.
  labels: {}
  # Where the Lease and the state ConfigMap are. Unset: the pod's namespace, or the kubeconfig's. Restart.
  # namespace: chandler
  # How often every kind is listed again.
  resync: 10m
  # A target whose condition Ready has not been true for this long has the verdict NotReady.
  readyWithin: 5m
  writesPerSecond: 1000
  # A planner that would delete in more namespaces than this within ten minutes is held.
  maxDeletes: 50
  # Digests of held batches of deletions that may go ahead. The log and `plan --live` give the digest.
  approvedDeletes: []
  # Revisions, like rev-0123456789ab, whose rollouts may go past the first wave. See docs/rollouts.md.
  approvedRollouts: []
  # Stops all writes, and makes the catalog feed answer 503.
  paused: false
  # writes: what events said is checked with the API server before a write.
  # all: every event is checked before it counts, so that a forged one cannot reach the catalog either.
  confirm: writes

# Values of any shape for rules: with {registry: registry.example.com}, ${vars.registry} is that text.
# In a config folder they are merged over the files.
vars: {}

# Who may post events. Unset, a listener starts only on a loopback address. See docs/senders.md. Restart.
senders: {}
  # For the worker's POST /. `none` lets anybody send. Otherwise a sender has to pass one of the checks that are set.
  # worker:
  #   oidc: {audience: chandler, subjects: ["system:serviceaccount:chandler:*"]}
  #   tokenFile: /var/run/chandler/sender-token
  #   tls: {certFile: tls.crt, keyFile: tls.key, clientCaFile: ca.crt}
  # The same, for the relay's POST /audit.
  # relay: none

# Restart.
connections:
  # On the main listener, WebSockets included. Further clients wait.
  max: 4096
  # A connection is closed after this long with no request under way and nothing sent to it.
  timeout: 30s

results: {}
  # Where result events go. Unset: $K_SINK, else kafka.resultsTopic, else stdout. Restart.
  # sink: http://broker-ingress.knative-eventing.svc/chandler/results
  # A bearer token for the sink. Unset: for $K_SINK, a SinkBinding's /oidc/token if there is one. Restart.
  # tokenFile: /var/run/chandler/sink/token
  # Whenever this text changes, all that exists is announced again. See docs/results.md.
  # announce: for the new ticket service

# See docs/kafka.md. Restart.
kafka:
  # host:port, separated by commas. Empty: Kafka is not used.
  brokers: ""
  # Where events are read from, and where the relay and POST / put them.
  topic: k8s-events
  # Replicas in one group elect one writer. Give each instance its own.
  group: chandler
  # resultsTopic: chandler-results
  # Where records that cannot be read go. Unset: they are only logged and counted.
  # deadLetterTopic: chandler-dead-letters
  # Any librdkafka property, like security.protocol: SASL_SSL
  properties: {}
  # Properties to read from files, like sasl.password: /var/run/kafka/password
  propertyFiles: {}

# With this key the worker is a hub, which serves one cluster for each topic with the prefix. See docs/fleet.md.
# fleet:
#   # Restart, for these four.
#   topicPrefix: chandler.cluster.
#   directoryTopic: chandler.fleet
#   tokenFile: /var/run/chandler/fleet    # unset, a list that spans clusters has only this replica's
#   advertise: http://{host}:8080         # unset, the pod's address or --listen
#   # A cluster that has sent nothing for this long is STALE.
#   staleAfter: 25m
#   # A planner that would delete in more clusters than this within ten minutes is held.
#   maxDeletes: 10
#   # A cluster past either of these is FAILED.
#   maxObjects: 200000
#   maxMegabytes: 512
#   # A cluster takes the first entry whose name matches. With none, its access is none.
#   clusters:
#   - {name: "prod-*", labels: {env: prod}, tokenFile: "/var/run/uplinks/{name}"}
#   - {name: lab, access: write, kubeconfig: /var/run/lab/kubeconfig, namespace: chandler}

# For `chandler relay`.
relay:
  # How often a full listing of each kind is published.
  relist: 10m
  # Each watch is renewed after this long. One that the API server has not ended soon after counts as dead.
  watchTimeout: 2m
  # Per kind, how much may wait for the sink. Beyond it, the backlog is dropped for a new listing.
  backlogMegabytes: 16
  # As results.tokenFile, for the relay's sink. Restart.
  # tokenFile: /var/run/chandler/sink/token

brokers:
  enabled: true
  # Write and release nothing on this section's account. `exports`, `pipelines` and each rule have this key too.
  paused: false
  # A condition, like Provisioned, that says on each subject whether its targets are as claimed. They have this key too.
  statusCondition: null
  # Gives a change of this section to the namespaces in waves. `pipelines` and each rule have this key too.
  # {waves: [ring=canary, 10%], soak: 5m, approval: false, healthy: EXPRESSION}
  rollout: null
  # A Kubernetes label selector, or a string as for `kubectl -l`. {} selects every namespace, and "" none.
  # The label eventing.knative.dev/injection=disabled always opts out.
  namespaceSelector:
    matchLabels:
      eventing.knative.dev/injection: enabled
  # Triggers with these labels get the Broker that they name.
  triggerSelector: ""
  name: default
  # Unset, these three come from the cluster's own defaults. Knative never changes a Broker's class or config.
  # The class Kafka needs a config, and a delivery with a deadLetterSink needs a retry.
  # class: Kafka
  # config: {apiVersion: v1, kind: ConfigMap, namespace: knative-eventing, name: kafka-broker-config}
  # delivery: {retry: 5, backoffPolicy: exponential, backoffDelay: PT0.5S, deadLetterSink: {uri: "http://…"}}
  # The first profile that selects a namespace overrides name, class, config or delivery for it.
  # - {namespaceSelector: tier=gold, delivery: {retry: 10}}
  profiles: []
  # Take over the Brokers that Knative's sugar controller made.
  adopt: false
  # Variables for envFrom, each with the address of {apiVersion, kind, name, namespace}.
  # {} is the namespace's Broker. `env: {}` makes no ConfigMap.
  env:
    BROKER_URL: {}
  envConfigMap: broker-env
  # What happens to a Broker that is no longer wanted. keep: it stays, and is no longer managed.
  # delete: it is deleted, and the events that it holds with it.
  onRelease: keep

# See docs/exports.md.
exports:
  enabled: true
  paused: false
  statusCondition: null
  # Take over an object in the way whose ownerReference names the exporting object, as those that EnMasse made.
  adopt: false
  # Completes the name that an exported Service points to.
  clusterDomain: cluster.local
  # Namespaces that take exports from any other, without having to agree.
  targetNamespaces: []
  # More kinds that can have exports.
  # - {apiVersion: example.com/v1, kind: Database, paths: {service.host: status.host, service.port.sql: spec.port}}
  kinds: []

# See docs/pipelines.md.
pipelines:
  enabled: false
  paused: false
  statusCondition: null
  rollout: null
  # A Kabanero here needs nobody's consent, and may create its pipelines namespace.
  controlNamespaces: [kabanero]
  # For those Kabaneros and their Stacks, take over the bindings and the Tekton objects that Kabanero's operator made.
  adopt: false
  # Activate a Kabanero's gitops.pipelines.
  gitops: false
  # Archives are downloaded only from under these URLs, and may redirect only to them.
  archiveUrls: []
  # The ClusterRoles that the pipelines' account is bound to: in its own namespace, in each target, and beside its Kabanero.
  roles:
    pipeline: kabanero-pipeline-role
    deploy: kabanero-pipeline-deploy-role
    read: kabanero-pipeline-read-role
  # Bind the first of them in the whole cluster, for Kabaneros in controlNamespaces.
  clusterWide: false
  # Triggers in an archive may stay in these namespaces, if they name one. Only for Stacks in controlNamespaces.
  triggerNamespaces: []
  # What each pair of namespaces gets.
  # - {name: web, url: "https://…/web.tar.gz", sha256: …}
  bundles: []

# Any other effect. See docs/rules.md, and the examples beside this file.
# In a config folder, each file adds its rules to those of the others.
rules: []

# See docs/rule-objects.md.
ruleObjects:
  # Take rules from the cluster's Rule objects too. Whoever may write one has the worker's power.
  enabled: false

# See docs/catalog.md.
catalog:
  # Restart, if backstage.url is set.
  enabled: true
  # For entities whose object and namespace have no annotation chandler.dev/owner, system or lifecycle.
  owner: unknown
  # system: event-mesh
  lifecycle: production
  # Goes before the name of each API.
  apiPrefix: ""
  # What an API's definition is. schema: the EventType's schema as it is. asyncapi: a document that Backstage renders.
  definitions: schema
  # The keys of the labels and annotations that pass into entities. * stands for any text.
  labels: []
  annotations: []
  # More kinds of each sort, like githubsources.sources.knative.dev/v1alpha1 or deployments.apps/v1.
  channels: []
  sources: []
  # Workloads beside Services: subscribers, the owners and subjects of Sources, and annotated senders.
  subscribers: []
  # A bearer token that lets its holder read all of /v1/getEventMesh.
  # meshTokenFile: /var/run/chandler/mesh-token
  # Restart.
  backstage:
    # Its backend. Unset, no Components are looked up, and a restart drops the entities that rules hold.
    # url: http://backstage.backstage.svc:7007
    # tokenFile: /var/run/backstage/token
    # The feed's URL exactly as Backstage's Location has it. With it, changes reach Backstage at once.
    # feedUrl: http://chandler-ops.chandler.svc:9464/catalog-info.yaml
    # How often Backstage is asked for its Components.
    interval: 1m

# See docs/graphql.md.
query:
  # More kinds to mirror, relay and query, like pods/v1 or deployments.apps/v1.
  # For an irregular plural: {apiVersion: example.com/v1, kind: Cactus, resource: cacti}
  kinds: []
  # Turns on apply and delete. They go to the API server with the caller's own token.
  mutations: false
  # Without cluster access: a bearer token that lets its holder read everything. Unset: loopback only.
  # tokenFile: /var/run/chandler/query-token
  # With cluster access: how long the API server's word on a token or a permission is remembered. Restart.
  reviewCache: 15s
