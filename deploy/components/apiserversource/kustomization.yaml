# Knative's own source, in place of the relay. It covers the base config's kinds: with other kinds, leave this out
# and list what `chandler manifests sources` prints under your own resources.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [sources.yaml]
