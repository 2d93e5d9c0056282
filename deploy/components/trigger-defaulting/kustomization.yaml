# The API server gives a Trigger without spec.broker its namespace's Broker. It needs Kubernetes 1.36, and repeats the
# base config: with other `brokers` or `protectedNamespaces`, list what `chandler manifests admission` prints instead.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [admission.yaml]
