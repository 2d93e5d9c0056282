# Your installation. Edit it, or a copy beside it: see docs/kustomize.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base

images:
# The image that you built from the Dockerfile and pushed.
- name: chandler
  newName: chandler
  newTag: 0.1.0

# Keep this order, since some components patch what an earlier one made.
components:
- ../components/relay
# - ../components/apiserversource
# - ../components/plain
# - ../components/oidc
# - ../components/write
# - ../components/pipelines
# - ../components/rules
# - ../components/kafka
# - ../components/audit
# - ../components/trigger-defaulting
# - ../components/trigger-defaulting-v1beta1
# - ../components/creator
# - ../components/creator-v1beta1
# - ../components/monitoring

configMapGenerator:
- {name: chandler-config, namespace: chandler, behavior: merge, files: [90-overlay.yaml=config.yaml]}
