# Your own keys, which go over those of the base and the components. config/default.yaml has them all.
# Maps are merged and lists are replaced, so keep rolebindings.rbac.authorization.k8s.io/v1 if you set query.kinds.
catalog:
  # Each API has a definition that Backstage renders.
  definitions: asyncapi
