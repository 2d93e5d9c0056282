senders:
  worker:
    oidc:
      audience: chandler
      subjects: ["system:serviceaccount:chandler:chandler-relay"]

relay:
  tokenFile: /var/run/chandler/sink/token
