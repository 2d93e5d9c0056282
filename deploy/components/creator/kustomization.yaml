# The API server records who created each Namespace, in the annotation chandler.dev/creator. See docs/creator.md.
# It needs Kubernetes 1.36. On an older one only the validating half is installed, which refuses new Namespaces.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [mutating.yaml, validating.yaml]
