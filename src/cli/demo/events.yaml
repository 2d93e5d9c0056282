# The events of `serve --demo`, whose results it prints. $NOW stands for the time at which it starts.
---
# A pipeline labels storefront, and the audit log says so.
specversion: "1.0"
id: demo-1
source: /demo
type: dev.chandler.audit
datacontenttype: application/json
data:
  apiVersion: audit.k8s.io/v1
  kind: Event
  level: RequestResponse
  auditID: demo
  stage: ResponseComplete
  stageTimestamp: "$NOW"
  verb: patch
  requestURI: /api/v1/namespaces/storefront
  user: {username: "system:serviceaccount:ci:deployer"}
  objectRef: {resource: namespaces, namespace: storefront, name: storefront, apiVersion: v1}
  responseStatus: {code: 200}
  responseObject:
    apiVersion: v1
    kind: Namespace
    metadata:
      name: storefront
      uid: demo-storefront
      resourceVersion: "102"
      creationTimestamp: "2025-12-01T09:41:00Z"
      labels: {team: web, eventing.knative.dev/injection: enabled}
---
# sandbox opts out.
specversion: "1.0"
id: demo-2
source: /demo
type: dev.knative.apiserver.resource.update
datacontenttype: application/json
data:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: sandbox
    uid: demo-sandbox
    resourceVersion: "103"
    creationTimestamp: "2025-11-03T14:20:00Z"
    labels: {eventing.knative.dev/injection: disabled}
---
# An older event about sandbox comes late, and changes nothing.
specversion: "1.0"
id: demo-3
source: /demo
type: dev.knative.apiserver.resource.update
datacontenttype: application/json
data:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: sandbox
    uid: demo-sandbox
    resourceVersion: "101"
    labels: {eventing.knative.dev/injection: enabled}
---
# payments publishes one more type of event.
specversion: "1.0"
id: demo-4
source: /demo
type: dev.knative.apiserver.resource.add
datacontenttype: application/json
data:
  apiVersion: eventing.knative.dev/v1beta2
  kind: EventType
  metadata: {name: payment-failed, namespace: payments, uid: demo-type, resourceVersion: "104", creationTimestamp: "$NOW"}
  spec:
    type: com.example.payment.failed
    description: The bank refused a payment.
    reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
