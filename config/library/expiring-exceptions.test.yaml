vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: one made late on Sunday 31 January is deleted at 02:30 on Monday 1 February
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: kyverno.io/v2
    kind: PolicyException
    metadata:
      namespace: shop
      name: debug
      uid: 0a1b2c3d-0000-4000-8000-000000000000
      creationTimestamp: "2027-01-31T22:30:00Z"
  verdicts:
    debug: Selected
  expect:
  - apiVersion: kyverno.io/v2
    kind: ClusterCleanupPolicy
    metadata:
      labels:
        kyverno.io/automated: "true"
      name: polex-shop-debug-0a1b2c3d
    spec:
      conditions:
        all:
        - key: "{{ target.metadata.uid }}"
          operator: Equals
          value: 0a1b2c3d-0000-4000-8000-000000000000
      match:
        any:
        - resources:
            kinds:
            - PolicyException
            names:
            - debug
            namespaces:
            - shop
      schedule: 30 2 1 2 *

- name: an old one stays
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: kyverno.io/v2
    kind: PolicyException
    metadata:
      namespace: shop
      name: debug
      uid: 0a1b2c3d-0000-4000-8000-000000000000
      creationTimestamp: "2026-06-01T00:00:00Z"
  verdicts:
    debug: NotSelected
  expect: []
