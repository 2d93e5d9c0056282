# Each new virtual machine has a Service for SSH, for as long as it runs. Each takes one of the cluster's addresses.
# Needs vars.since, and KubeVirt. The machine must have the label kubevirt.io/domain, with its name.
rules:
- name: vm-ssh
  for: {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance}
  when: object.metadata.?creationTimestamp.orValue(vars.since) >= vars.since
  mode: enforce
  objects:
  - apiVersion: v1
    kind: Service
    metadata: {name: "${object.metadata.name}"}
    spec:
      type: ClusterIP
      selector: {kubevirt.io/domain: "${object.metadata.name}"}
      ports: [{port: 22, protocol: TCP}]
