senders:
  relay:
    tls:
      certFile: /var/run/chandler/audit/tls.crt
      keyFile: /var/run/chandler/audit/tls.key
      clientCaFile: /var/run/chandler/audit/ca.crt
