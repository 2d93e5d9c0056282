# The CRD of Rule objects, as `chandler manifests crd` prints it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [crd.yaml]
