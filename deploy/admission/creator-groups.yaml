# For the rule config/library/creator-admin.yaml. Apply it with `kubectl apply`.
# The API server writes the creator's groups on each new Namespace, one a line, and undoes any later change to them.
# Whoever may read the Namespace sees them. On Kubernetes 1.34 or 1.35, write v1beta1 for v1 in both `apiVersion`s.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: chandler-creator-groups
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [namespaces, namespaces/status, namespaces/finalize]
  variables:
  - name: groups
    expression: >-
      request.operation == 'CREATE'
      ? optional.of(request.userInfo.?groups.orValue([]).join('\n'))
      : oldObject.metadata.?annotations[?'chandler.dev/creator-groups']
  - name: path
    expression: "'/metadata/annotations/chandler.dev~1creator-groups'"
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        object.metadata.?annotations[?'chandler.dev/creator-groups'] == variables.groups ? []
        : !variables.groups.hasValue() ? [JSONPatch{op: 'remove', path: variables.path}]
        : has(object.metadata.annotations) ? [JSONPatch{op: 'add', path: variables.path, value: variables.groups.value()}]
        : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'chandler.dev/creator-groups': variables.groups.value()}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: chandler-creator-groups
spec:
  policyName: chandler-creator-groups
