upkeep: repaired
kinds: [{group: kubevirt.io, version: v1, kind: VirtualMachineInstance}]
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- &machine {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {namespace: a, name: old}}
new:
- {<<: *machine, metadata: {namespace: a, name: one}}
- {<<: *machine, metadata: {namespace: a, name: two}}
made:
- &service
  apiVersion: v1
  kind: Service
  metadata: {namespace: a, name: one}
  spec: {type: ClusterIP, selector: {kubevirt.io/domain: one}, ports: [{protocol: TCP, port: 22}]}
- {<<: *service, metadata: {namespace: a, name: two}, spec: {selector: {kubevirt.io/domain: two}}}
edit: {spec: {selector: {kubevirt.io/domain: other}}}
lastGoesWith: /apis/kubevirt.io/v1/namespaces/a/virtualmachineinstances/two
