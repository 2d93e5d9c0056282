# The default source: it lists and watches the config's kinds, and publishes to the Broker.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml, relay.yaml]
