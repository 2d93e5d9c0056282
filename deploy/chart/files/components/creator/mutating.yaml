# Stamps a new object with its creator. An update that leaves the stamp out gets it back, so that a manifest without it
# can be applied or replaced. Admission cannot tell that from a deliberate removal.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: chandler-creator
spec:
  failurePolicy: Fail
  # A webhook that runs later may replace all the annotations.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    # The same as in validating.yaml.
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [namespaces, namespaces/status, namespaces/finalize]
  matchConditions:
  - name: is-new-or-drops-the-stamp
    expression: >-
      request.operation == 'CREATE' ||
      (oldObject.metadata.?annotations[?'chandler.dev/creator'].hasValue() &&
      !object.metadata.?annotations[?'chandler.dev/creator'].hasValue())
  variables:
  - name: creator
    expression: >-
      request.operation == 'CREATE' ? request.userInfo.username : oldObject.metadata.annotations['chandler.dev/creator']
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        has(object.metadata.annotations)
        ? [JSONPatch{op: 'add', path: '/metadata/annotations/chandler.dev~1creator', value: variables.creator}]
        : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'chandler.dev/creator': variables.creator}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: chandler-creator
spec:
  policyName: chandler-creator
