apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: chandler
  namespace: chandler
  labels:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: worker
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: chandler
        app.kubernetes.io/component: worker
      annotations:
        # Resyncs and retries are not traffic, so it must not scale to zero. A second replica would miss events.
        autoscaling.knative.dev/min-scale: "1"
        autoscaling.knative.dev/max-scale: "1"
        # Keeps the activator out of the way of events.
        autoscaling.knative.dev/target-burst-capacity: "0"
        # A component that sets a key marked "restart" also sets an annotation, so that the pods are replaced.
        chandler.dev/access: read
    spec:
      serviceAccountName: chandler
      enableServiceLinks: false
      containers:
      - name: worker
        image: chandler
        # Serving allows one declared port, and sets PORT to it. The ops port is reached by the pod's address.
        args: [serve, --config=/etc/chandler, "--ops-listen=:9464"]
        ports: [{containerPort: 8080}]
        readinessProbe: {httpGet: {path: /readyz}}
        livenessProbe: {httpGet: {path: /healthz}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 2Gi}
        # On the container, because Serving refuses a pod's unless a feature flag is on.
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts: [{name: config, mountPath: /etc/chandler, readOnly: true}]
      volumes: [{name: config, configMap: {name: chandler-config}}]
---
# Metrics and the catalog feed.
apiVersion: v1
kind: Service
metadata:
  name: chandler-ops
  namespace: chandler
  labels:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: worker
spec:
  selector:
    app.kubernetes.io/name: chandler
    app.kubernetes.io/component: worker
  ports: [{name: http-ops, port: 9464, targetPort: 9464}]
