# creator for Kubernetes 1.34 and 1.35, which need the flags in docs/brokers.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../creator]

patches:
- target: {kind: MutatingAdmissionPolicy|MutatingAdmissionPolicyBinding, name: chandler-creator}
  patch: |
    - {op: replace, path: /apiVersion, value: admissionregistration.k8s.io/v1beta1}
