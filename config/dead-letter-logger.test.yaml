cases:
- name: a namespace that asks gets a Broker that retries, and a logger for its dead letters
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {eventing.knative.dev/injection: enabled}}}
  verdicts:
    brokers/shop: Selected
    brokers-env/shop: Waiting
    dead-letter-logger/shop: Selected
  expect:
  - apiVersion: eventing.knative.dev/v1
    kind: Broker
    metadata:
      name: default
      namespace: shop
    spec:
      delivery:
        backoffDelay: PT0.5S
        backoffPolicy: exponential
        deadLetterSink:
          ref:
            apiVersion: v1
            kind: Service
            name: dead-letters
        retry: 5
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: dead-letters
      namespace: shop
    spec:
      replicas: 1
      selector:
        matchLabels:
          app: dead-letters
      template:
        metadata:
          labels:
            app: dead-letters
        spec:
          automountServiceAccountToken: false
          containers:
          - image: example.com/event-display:1
            name: logger
            ports:
            - containerPort: 8080
            resources:
              requests:
                cpu: "0.01"
                memory: 32Mi
  - apiVersion: v1
    kind: Service
    metadata:
      name: dead-letters
      namespace: shop
    spec:
      ports:
      - port: 80
        targetPort: 8080
      selector:
        app: dead-letters

- name: any other gets nothing
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: quiet}}
  verdicts:
    dead-letter-logger/quiet: NotSelected
  expect: []
