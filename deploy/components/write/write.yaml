# For the worker. Later components know by the label that it writes.
- {op: add, path: /metadata/labels, value: {chandler.dev/access: write}}
- {op: add, path: /rules/-, value: {apiGroups: [eventing.knative.dev], resources: [brokers], verbs: [create, patch]}}
- {op: add, path: /rules/-, value: {apiGroups: [""], resources: [configmaps, services], verbs: [create, patch, delete]}}
- {op: add, path: /rules/-, value: {apiGroups: [""], resources: [events], verbs: [create, patch]}}
