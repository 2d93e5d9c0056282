# Each new namespace starts with a NetworkPolicy that lets only DNS queries out. The team may change or delete it.
# Needs vars.since, and the label name=kube-system on the namespace kube-system.
rules:
- name: allow-dns
  for: {apiVersion: v1, kind: Namespace}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  mode: once
  onRelease: keep
  objects:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: {name: allow-dns}
    spec:
      podSelector: {}
      policyTypes: [Egress]
      egress:
      - ports: [{port: 53, protocol: UDP}]
        to: [{namespaceSelector: {matchLabels: {name: kube-system}}}]
