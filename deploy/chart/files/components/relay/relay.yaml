apiVersion: apps/v1
kind: Deployment
metadata:
  name: chandler-relay
  namespace: chandler
  labels:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: relay
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: chandler
      app.kubernetes.io/component: relay
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chandler
        app.kubernetes.io/component: relay
      annotations:
        chandler.dev/access: read
    spec:
      serviceAccountName: chandler-relay
      enableServiceLinks: false
      containers:
      - name: relay
        image: chandler
        # Without PORT, /audit stays on loopback.
        args: [relay, --config=/etc/chandler, "--ops-listen=:9464"]
        ports: [{name: ops, containerPort: 9464}]
        readinessProbe: {httpGet: {path: /readyz, port: ops}, periodSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 1Gi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts: [{name: config, mountPath: /etc/chandler, readOnly: true}]
      volumes: [{name: config, configMap: {name: chandler-config}}]
---
apiVersion: sources.knative.dev/v1
kind: SinkBinding
metadata: {name: chandler-relay, namespace: chandler}
spec:
  subject: {apiVersion: apps/v1, kind: Deployment, name: chandler-relay}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: chandler-events}
