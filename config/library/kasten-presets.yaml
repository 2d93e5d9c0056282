# A namespace labelled dataprotection=gold, silver or bronze gets a backup policy with that preset, unless a policy
# already gives it that preset. Needs Kasten in kasten-io, with the three presets.
rules:
- name: kasten-presets
  for: {apiVersion: v1, kind: Namespace, selector: "dataprotection in (gold, silver, bronze)"}
  lookups: [{apiVersion: config.kio.kasten.io/v1alpha1, kind: Policy}]
  variables:
  - {name: preset, expression: object.metadata.labels.dataprotection}
  - {name: name, expression: "object.metadata.name + '-' + variables.preset + '-backup'"}
  # The rule's own policy must not count, or it would be released as soon as it is made.
  when: >-
    !lookup('config.kio.kasten.io/v1alpha1', 'Policy', 'kasten-io').exists(policy,
      policy.metadata.name != variables.name &&
      policy.?spec.?presetRef.?name.orValue('') == variables.preset &&
      policy.spec.?selector.?matchExpressions.orValue([]).exists(term, object.metadata.name in term.?values.orValue([])))
  targetNamespaces: [kasten-io]
  mode: once
  onRelease: keep
  objects:
  - apiVersion: config.kio.kasten.io/v1alpha1
    kind: Policy
    metadata: {namespace: kasten-io, name: "${variables.name}"}
    spec:
      comment: Made by chandler
      selector:
        matchExpressions: [{key: k10.kasten.io/appNamespace, operator: In, values: ["${object.metadata.name}"]}]
      presetRef: {namespace: kasten-io, name: "${variables.preset}"}
      paused: false
      actions: [{action: backup}]
