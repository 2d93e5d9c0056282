# Only ingress is limited: the addresses of the API server, Kafka and Backstage differ from cluster to cluster.

# It selects the relay too, so whatever no policy here allows is refused to both.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: chandler-ops, namespace: chandler}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: chandler}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
    # For Backstage's namespace, or a Prometheus that runs elsewhere.
    - namespaceSelector:
        matchLabels: {chandler.dev/ops-access: "true"}
    ports: [{port: 9464, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: chandler-worker, namespace: chandler}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: chandler, app.kubernetes.io/component: worker}
  policyTypes: [Ingress]
  ingress:
  # Knative, and the gateway of each of its networking layers.
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: [knative-serving, knative-eventing, kourier-system, istio-system, contour-internal]
    # The queue-proxy's: HTTP, HTTP/2, TLS, and the autoscaler's statistics.
    ports:
    - {port: 8012, protocol: TCP}
    - {port: 8013, protocol: TCP}
    - {port: 8112, protocol: TCP}
    - {port: 9090, protocol: TCP}
