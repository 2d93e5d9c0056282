# Whatever the cluster's default-authorization-mode, only this namespace may send to the three Brokers.
apiVersion: eventing.knative.dev/v1alpha1
kind: EventPolicy
metadata: {name: chandler, namespace: chandler}
spec:
  to:
  - ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-events}
  - ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-results}
  - ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-dead-letters}
  from:
  - sub: "system:serviceaccount:chandler:*"
