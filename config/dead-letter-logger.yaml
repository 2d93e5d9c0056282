# A Broker for each namespace that asks, with retries, and a logger for the events that it could not deliver.
cluster:
  access: write

brokers:
  delivery:
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    # Without a namespace, Knative looks in the Broker's own.
    deadLetterSink:
      ref: {apiVersion: v1, kind: Service, name: dead-letters}

rules:
- name: dead-letter-logger
  for: {apiVersion: v1, kind: Namespace, selector: eventing.knative.dev/injection=enabled}
  objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dead-letters}
    spec:
      replicas: 1
      selector: {matchLabels: {app: dead-letters}}
      template:
        metadata: {labels: {app: dead-letters}}
        spec:
          automountServiceAccountToken: false
          containers:
          - name: logger
            # Put in any image that logs the CloudEvents posted to port 8080, such as Knative's event_display.
            image: example.com/event-display:1
            ports: [{containerPort: 8080}]
            resources: {requests: {cpu: "0.01", memory: 32Mi}}
  - apiVersion: v1
    kind: Service
    metadata: {name: dead-letters}
    spec:
      selector: {app: dead-letters}
      ports: [{port: 80, targetPort: 8080}]
