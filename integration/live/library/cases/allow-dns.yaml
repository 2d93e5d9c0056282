upkeep: once
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: old}}
new:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
made:
- &policy
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {namespace: a, name: allow-dns}
  spec:
    podSelector: {}
    policyTypes: [Egress]
    egress: [{to: [{namespaceSelector: {matchLabels: {name: kube-system}}}], ports: [{protocol: UDP, port: 53}]}]
- {<<: *policy, metadata: {namespace: b, name: allow-dns}}
edit: {spec: {egress: [{}]}}
