senders:
  worker:
    oidc:
      audience: chandler
      # The ServiceAccounts that Knative makes for the two Triggers.
      subjects:
      - system:serviceaccount:chandler:chandler-changes-oidc-eventing.knative.dev-trigger
      - system:serviceaccount:chandler:chandler-audit-oidc-eventing.knative.dev-trigger
