# Printed by `chandler manifests -c deploy/base/config.yaml admission`.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: chandler-trigger-broker
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: >-
      has(object.spec) && !has(object.spec.brokerRef) &&
      object.spec.?broker.orValue('') == ''
    name: names-no-broker
  matchConstraints:
    resourceRules:
    - apiGroups:
      - eventing.knative.dev
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - triggers
  mutations:
  - jsonPatch:
      expression: "variables.broker == '' ? [] : [JSONPatch{op: 'add', path: '/spec/broker', value: variables.broker}]"
    patchType: JSONPatch
  reinvocationPolicy: Never
  variables:
  - expression: "has(namespaceObject.metadata.labels) ? namespaceObject.metadata.labels : {}"
    name: namespaceLabels
  - expression: "has(object.metadata.labels) ? object.metadata.labels : {}"
    name: labels
  - expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    name: annotations
  - expression: "!(variables.namespaceLabels[?'eventing.knative.dev/injection'].orValue('') == 'disabled' || request.namespace.matches('^kube-.*$') || request.namespace.matches('^knative-.*$')) && (('eventing.knative.dev/injection' in variables.namespaceLabels && variables.namespaceLabels['eventing.knative.dev/injection'] in ['enabled']) || variables.annotations[?'eventing.knative.dev/injection'].or(variables.annotations[?'knative-eventing-injection']).orValue('') == 'enabled' || (variables.annotations[?'eventing.knative.dev/injection'].or(variables.annotations[?'knative-eventing-injection']).orValue('') != 'disabled' && false))"
    name: getsBroker
  - expression: "oldObject != null ? oldObject.?spec.?broker.orValue('') : !variables.getsBroker ? '' : 'default'"
    name: broker
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: chandler-trigger-broker
spec:
  policyName: chandler-trigger-broker
