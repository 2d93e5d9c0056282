# The worker as a Knative sink, with read access. It needs a source: see ../overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, rbac.yaml, worker.yaml, eventing.yaml, event-types.yaml, network.yaml]

configMapGenerator:
- name: chandler-config
  namespace: chandler
  files: [00-base.yaml=config.yaml]
  options:
    # Running pods reload it. With a new name for each change, an old revision would miss `cluster.paused`.
    disableNameSuffixHash: true
    labels: {chandler.dev/config: "true"}
