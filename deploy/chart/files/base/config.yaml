cluster:
  access: read
  namespace: chandler

senders:
  # A stock Knative sends no credentials. The component oidc makes it.
  worker: none

query:
  # Lets the console find a tenant's namespaces without asking the API server about each.
  kinds: [rolebindings.rbac.authorization.k8s.io/v1]
