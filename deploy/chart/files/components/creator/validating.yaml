# What makes the stamp trustworthy. It sees the object after every mutation, and does not rely on mutating.yaml.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: chandler-creator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      # A write to either subresource stores the annotations that it carries.
      resources: [namespaces, namespaces/status, namespaces/finalize]
  variables:
  - name: stamp
    expression: object.metadata.?annotations[?'chandler.dev/creator']
  validations:
  - expression: request.operation != 'CREATE' || variables.stamp == optional.of(request.userInfo.username)
    reason: Forbidden
    message: >-
      the annotation chandler.dev/creator must name the user who creates the object;
      ask an administrator to check that the MutatingAdmissionPolicy chandler-creator and its binding are installed
  - expression: request.operation != 'UPDATE' || variables.stamp == oldObject.metadata.?annotations[?'chandler.dev/creator']
    reason: Forbidden
    message: >-
      the annotation chandler.dev/creator cannot be added, changed or removed once the object exists;
      take it out of your manifest, or give it the value that it has in the cluster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: chandler-creator
spec:
  policyName: chandler-creator
  validationActions: [Deny]
