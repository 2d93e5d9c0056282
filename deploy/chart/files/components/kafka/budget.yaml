apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: chandler, namespace: chandler}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: chandler, app.kubernetes.io/component: worker}
