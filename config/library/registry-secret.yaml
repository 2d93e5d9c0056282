# Each new namespace has a copy of the Secret default/regcred, labels and annotations included, while that exists.
# Needs vars.since. For copies that outlive their source, see ../pull-secret.yaml.
rules:
- name: registry-secret
  for: {apiVersion: v1, kind: Namespace}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  lookups: [secrets/v1]
  mode: enforce
  copy:
  - kind: Secret
    namespace: default
    name: regcred
    labels: ["*"]
    annotations: ["*"]
    chandler: {when: "lookup('v1', 'Secret', 'default', 'regcred') != null"}
