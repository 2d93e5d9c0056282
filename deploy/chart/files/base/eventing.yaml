# Results cannot come back in: they go to a Broker of their own, and no Trigger here lets their types through.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata: {name: chandler-events, namespace: chandler}
spec:
  # Its Triggers inherit this. The retries last for minutes, which outlasts a restart.
  delivery:
    retry: 8
    backoffPolicy: exponential
    backoffDelay: PT0.5S
    deadLetterSink:
      ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-dead-letters}
---
# What the worker never took, and results that a subscriber never took. Add a Trigger to keep these.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata: {name: chandler-dead-letters, namespace: chandler}
spec:
  # This is part of the time that a result takes.
  delivery: {retry: 1, backoffPolicy: linear, backoffDelay: PT0.2S, timeout: PT1S}
---
# Subscribe here: see docs/results.md.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata: {name: chandler-results, namespace: chandler}
spec:
  # The stock Broker answers only when every subscriber has finished, and the worker waits ten seconds for that.
  delivery:
    retry: 2
    backoffPolicy: exponential
    backoffDelay: PT0.2S
    timeout: PT2S
    deadLetterSink:
      ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-dead-letters}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata: {name: chandler-changes, namespace: chandler}
spec:
  broker: chandler-events
  filters:
  - any:
    - prefix: {type: dev.knative.apiserver.}
    - exact: {type: dev.chandler.listing}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: chandler}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata: {name: chandler-audit, namespace: chandler}
spec:
  broker: chandler-events
  filters:
  - exact: {type: dev.chandler.audit}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: chandler}
---
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata: {name: chandler-results, namespace: chandler}
spec:
  subject: {apiVersion: serving.knative.dev/v1, kind: Service, name: chandler}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-results}
