# What `pipelines.enabled` needs in the cluster, besides Tekton.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [crds.yaml, roles.yaml]
