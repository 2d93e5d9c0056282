vars: {since: "2027-01-15T09:00:00Z"}
cases:
- name: a new machine gets a Service for port 22
  objects:
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachineInstance
    metadata: {namespace: shop, name: db, creationTimestamp: "2027-02-01T00:00:00Z"}
  verdicts:
    db: Selected
  expect:
  - apiVersion: v1
    kind: Service
    metadata:
      name: db
      namespace: shop
    spec:
      ports:
      - port: 22
        protocol: TCP
      selector:
        kubevirt.io/domain: db
      type: ClusterIP

- name: an old one gets none
  objects:
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachineInstance
    metadata: {namespace: shop, name: db, creationTimestamp: "2026-06-01T00:00:00Z"}
  verdicts:
    db: NotSelected
  expect: []
