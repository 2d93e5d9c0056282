# The objects that rules patch. Each starts as its `base`. `fields` is what a patch may set, written like a claim in
# shapes.yaml, and others set those too. Patches append to `list`, whose members are `member` with a name in place of NAME.

- name: configmap
  base: {apiVersion: v1, kind: ConfigMap}
  fields:
    metadata: &metadata
      labels?: {level?: {oneOf: [high, high, low]}, team?: shop}
      annotations?: {note?: {oneOf: [one, two]}}
    data?: {first?: {oneOf: [one, uno, ""]}, second?: two}

- name: secret
  base: {apiVersion: v1, kind: Secret, data: {user: bWFkZS11cC1h}}
  fields: {metadata: *metadata}

- name: namespace
  base: {apiVersion: v1, kind: Namespace}
  fields: {metadata: *metadata}

# Like a namespace's default one, it has no managedFields until somebody applies to it.
- name: serviceaccount
  base: {apiVersion: v1, kind: ServiceAccount}
  fields:
    metadata: *metadata
    automountServiceAccountToken?: {oneOf: [true, false]}
    secrets?: {someOf: [{name: first}, {name: second}]}
  list: /imagePullSecrets
  member: {name: NAME}

- name: deployment
  base:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "example.invalid/main:1"}]}
  fields:
    metadata: *metadata
    spec?:
      minReadySeconds?: {oneOf: [5, 5, 10]}
      template:
        metadata?: {annotations: {scrape?: "true", port?: {oneOf: [a, a, b]}}}
        spec:
          # This map is one value, so with one key it is still one field.
          nodeSelector?: {zone: {oneOf: [a, a, b]}}
          containers?:
          - name: main
            args?: {oneOf: [[serve], [serve, verbose]]}
            env?: {someOf: [{name: MODE, value: {oneOf: [strict, lax]}}, {name: PROXY, value: proxy}]}
  list: /spec/template/spec/tolerations
  member: {key: NAME, operator: Exists}

- name: widget
  base: {apiVersion: example.com/v1, kind: Widget, spec: {size: 1}}
  fields:
    metadata: *metadata
    spec?:
      enabled?: {oneOf: [true, false]}
      tags?: {someOf: [fast, cheap]}
      settings?: {depth?: {oneOf: [deep, shallow]}, width?: wide}
  list: /spec/steps
  member: NAME
