# The made-up cluster of `serve --demo`, as it is before the events in events.yaml.
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
  creationTimestamp: "2025-01-13T08:02:00Z"
---
apiVersion: v1
kind: Namespace
metadata:
  name: sandbox
  creationTimestamp: "2025-11-03T14:20:00Z"
  labels: {eventing.knative.dev/injection: enabled}
---
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
  creationTimestamp: "2025-12-01T09:41:00Z"
  labels: {team: web}
---
# orders: all is well.
apiVersion: v1
kind: Namespace
metadata:
  name: orders
  creationTimestamp: "2025-02-17T10:05:00Z"
  labels: {team: checkout, eventing.knative.dev/injection: enabled}
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: default
  namespace: orders
  creationTimestamp: "2025-02-17T10:06:00Z"
status:
  address: {url: "http://broker-ingress.knative-eventing.svc/orders/default"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata:
  name: checkout
  namespace: orders
  creationTimestamp: "2025-02-18T13:30:00Z"
spec:
  subject: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}}
status:
  ceAttributes: [{type: com.example.order.created}, {type: com.example.order.cancelled}]
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: sources.knative.dev/v1
kind: KafkaSource
metadata:
  name: warehouse
  namespace: orders
  creationTimestamp: "2025-06-02T11:12:00Z"
spec:
  topics: [warehouse]
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}}
status:
  ceAttributes: [{type: com.example.order.packed}]
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: order-created
  namespace: orders
  creationTimestamp: "2025-02-18T13:31:00Z"
spec:
  type: com.example.order.created
  description: An order was placed.
  reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: order-cancelled
  namespace: orders
  creationTimestamp: "2025-03-04T15:47:00Z"
spec:
  type: com.example.order.cancelled
  description: The customer withdrew an order.
  reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: order-packed
  namespace: orders
  creationTimestamp: "2025-06-02T11:13:00Z"
spec:
  type: com.example.order.packed
  description: An order is ready for the carrier.
  reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: reserve-stock
  namespace: orders
  creationTimestamp: "2025-02-19T09:15:00Z"
spec:
  broker: default
  filter: {attributes: {type: com.example.order.created}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: inventory}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: notify-customer
  namespace: orders
  creationTimestamp: "2025-04-22T16:03:00Z"
spec:
  broker: default
  filters: [{prefix: {type: com.example.order.}}]
  subscriber: {ref: {apiVersion: v1, kind: Service, name: mailer}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: release-stock
  namespace: orders
  creationTimestamp: "2025-05-12T10:28:00Z"
spec:
  broker: default
  filter: {attributes: {type: com.example.order.cancelled}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: inventory}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: inventory
  namespace: orders
  creationTimestamp: "2025-02-19T09:10:00Z"
  uid: demo-inventory
  labels: {backstage.io/kubernetes-id: inventory}
spec: {template: {spec: {containers: [{image: "example.com/inventory:1"}]}}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Service
metadata:
  name: inventory
  namespace: orders
  creationTimestamp: "2025-02-19T09:10:00Z"
  ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: Service, name: inventory, uid: demo-inventory}]
spec: {type: ExternalName, externalName: kourier-internal.kourier-system.svc.cluster.local}
---
apiVersion: v1
kind: Service
metadata:
  name: mailer
  namespace: orders
  creationTimestamp: "2025-04-22T15:58:00Z"
  labels: {backstage.io/kubernetes-id: mailer}
spec: {selector: {app: mailer}, ports: [{name: http, port: 80}]}
---
# payments: a subscriber is gone, and a type has no consumer.
apiVersion: v1
kind: Namespace
metadata:
  name: payments
  creationTimestamp: "2025-03-10T08:55:00Z"
  labels: {team: finance, eventing.knative.dev/injection: enabled}
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: default
  namespace: payments
  creationTimestamp: "2025-03-10T08:56:00Z"
status:
  address: {url: "http://broker-ingress.knative-eventing.svc/payments/default"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: sources.knative.dev/v1
kind: KafkaSource
metadata:
  name: bank-feed
  namespace: payments
  creationTimestamp: "2025-03-11T12:00:00Z"
spec:
  topics: [bank]
  sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}}
status:
  ceAttributes: [{type: com.example.payment.settled}, {type: com.example.payment.failed}]
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: payment-settled
  namespace: payments
  creationTimestamp: "2025-03-11T12:01:00Z"
spec:
  type: com.example.payment.settled
  description: The money has arrived.
  reference: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: book-payment
  namespace: payments
  creationTimestamp: "2025-03-12T14:44:00Z"
spec:
  broker: default
  filter: {attributes: {type: com.example.payment.settled}}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: ledger}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: screen-foreign
  namespace: payments
  creationTimestamp: "2025-09-08T17:21:00Z"
spec:
  broker: default
  filter: {attributes: {type: com.example.payment.settled, region: foreign}}
  subscriber: {ref: {apiVersion: v1, kind: Service, name: fraud-check}}
status:
  conditions: [{type: Ready, status: "False", reason: SubscriberResolveFailed}]
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: ledger
  namespace: payments
  creationTimestamp: "2025-03-12T14:40:00Z"
  labels: {backstage.io/kubernetes-id: ledger}
spec: {template: {spec: {containers: [{image: "example.com/ledger:1"}]}}}
status:
  conditions: [{type: Ready, status: "True"}]
---
# The second export goes to a namespace that has not agreed to it.
apiVersion: v1
kind: Service
metadata:
  name: ledger-db
  namespace: payments
  creationTimestamp: "2025-03-12T14:35:00Z"
  labels: {backstage.io/kubernetes-id: ledger-db}
  annotations:
    chandler.dev/exports: |
      - {kind: ConfigMap, name: ledger-db, format: env}
      - {kind: Service, name: ledger-db, namespace: reporting}
spec: {selector: {app: ledger-db}, ports: [{name: sql, port: 5432}]}
---
# reporting: a Channel, and a consumer that does not start.
apiVersion: v1
kind: Namespace
metadata:
  name: reporting
  creationTimestamp: "2025-07-21T13:09:00Z"
  labels: {team: data}
---
apiVersion: messaging.knative.dev/v1
kind: InMemoryChannel
metadata:
  name: ticks
  namespace: reporting
  creationTimestamp: "2025-07-21T13:15:00Z"
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: nightly
  namespace: reporting
  creationTimestamp: "2025-07-21T13:16:00Z"
spec:
  schedule: "0 2 * * *"
  sink: {ref: {apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel, name: ticks}}
status:
  ceAttributes: [{type: dev.knative.sources.ping}]
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: eventing.knative.dev/v1beta2
kind: EventType
metadata:
  name: ping
  namespace: reporting
  creationTimestamp: "2025-07-21T13:16:00Z"
spec:
  type: dev.knative.sources.ping
  description: It is time for the nightly report.
  reference: {apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel, name: ticks}
---
apiVersion: messaging.knative.dev/v1
kind: Subscription
metadata:
  name: build-report
  namespace: reporting
  creationTimestamp: "2025-07-21T13:20:00Z"
spec:
  channel: {apiVersion: messaging.knative.dev/v1, kind: InMemoryChannel, name: ticks}
  subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: report-builder}}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: report-builder
  namespace: reporting
  creationTimestamp: "2025-07-21T13:18:00Z"
  labels: {backstage.io/kubernetes-id: report-builder}
spec: {template: {spec: {containers: [{image: "example.com/report-builder:1"}]}}}
status:
  conditions: [{type: Ready, status: "False", reason: RevisionMissing}]
---
# shipping: a Trigger, but nobody asked for a Broker.
apiVersion: v1
kind: Namespace
metadata:
  name: shipping
  creationTimestamp: "2025-10-27T11:34:00Z"
  labels: {team: logistics}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: print-label
  namespace: shipping
  creationTimestamp: "2025-10-28T09:02:00Z"
spec:
  broker: default
  filter: {attributes: {type: com.example.order.packed}}
  subscriber: {ref: {apiVersion: v1, kind: Service, name: label-printer}}
status:
  conditions: [{type: Ready, status: "False", reason: BrokerDoesNotExist}]
---
apiVersion: v1
kind: Service
metadata:
  name: label-printer
  namespace: shipping
  creationTimestamp: "2025-10-28T08:57:00Z"
  labels: {backstage.io/kubernetes-id: label-printer}
spec: {selector: {app: label-printer}, ports: [{name: http, port: 80}]}
