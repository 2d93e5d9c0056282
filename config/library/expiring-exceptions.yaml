# Each new PolicyException gets a cleanup policy, by which Kyverno deletes it four hours after it was created.
# Needs vars.since, and Kyverno with its cleanup controller.
rules:
- name: expiring-exceptions
  for: {apiVersion: kyverno.io/v2, kind: PolicyException}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  variables:
  - {name: end, expression: "timestamp(object.metadata.creationTimestamp) + duration('4h')"}
  mode: once
  onRelease: keep
  objects:
  - apiVersion: kyverno.io/v2
    kind: ClusterCleanupPolicy
    metadata:
      namespace: ""
      # The uid tells it from the policy of an earlier exception with the same name.
      name: polex-${object.metadata.namespace}-${object.metadata.name}-${object.metadata.uid.substring(0, 8)}
      labels: {kyverno.io/automated: "true"}
    spec:
      # CEL counts months from 0, and cron from 1.
      schedule: >-
        ${variables.end.getMinutes()} ${variables.end.getHours()} ${variables.end.getDate()}
        ${variables.end.getMonth() + 1} *
      match:
        any:
        - resources:
            {kinds: [PolicyException], namespaces: ["${object.metadata.namespace}"], names: ["${object.metadata.name}"]}
      # The schedule comes round each year, and must spare a later exception with the same name.
      conditions:
        all: [{key: "{{ target.metadata.uid }}", operator: Equals, value: "${object.metadata.uid}"}]
