apiVersion: apps/v1
kind: Deployment
metadata:
  name: chandler
  namespace: chandler
  labels:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: worker
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: chandler
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chandler
        app.kubernetes.io/component: worker
      annotations:
        chandler.dev/access: read
    spec:
      serviceAccountName: chandler
      enableServiceLinks: false
      containers:
      - name: worker
        image: chandler
        args: [serve, --config=/etc/chandler, "--ops-listen=:9464"]
        env: [{name: PORT, value: "8080"}]
        ports: [{name: http, containerPort: 8080}, {name: ops, containerPort: 9464}]
        readinessProbe: {httpGet: {path: /readyz, port: ops}, periodSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 2Gi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts: [{name: config, mountPath: /etc/chandler, readOnly: true}]
      volumes: [{name: config, configMap: {name: chandler-config}}]
---
apiVersion: v1
kind: Service
metadata: {name: chandler, namespace: chandler}
spec:
  selector:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: worker
  ports: [{name: http, port: 80, targetPort: http}]
