apiVersion: v1
kind: Service
metadata: {name: chandler-audit, namespace: chandler}
spec:
  selector:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: relay
  ports: [{name: https, port: 443, targetPort: audit}]
---
# From anywhere, since an API server is on its host's network. The client certificate is what keeps others out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: chandler-audit, namespace: chandler}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: chandler, app.kubernetes.io/component: relay}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 8443, protocol: TCP}]
