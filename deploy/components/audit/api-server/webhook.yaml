apiVersion: v1
kind: Config
current-context: chandler
contexts:
- name: chandler
  context: {cluster: relay, user: api-server}
clusters:
- name: relay
  cluster:
    # An API server does not use the cluster's DNS, so put in the address of the Service chandler-audit.
    server: https://CLUSTER_IP/audit
    tls-server-name: chandler-audit.chandler.svc
    certificate-authority: /etc/kubernetes/chandler/ca.crt
users:
- name: api-server
  user:
    client-certificate: /etc/kubernetes/chandler/client.crt
    client-key: /etc/kubernetes/chandler/client.key
