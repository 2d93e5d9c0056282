# The config of `serve --demo --fleet`. The change of $PODS from 20 to 50 is being rolled out. No kubeconfig is read.
fleet:
  maxObjects: 500
  clusters:
  - {name: dev, labels: {env: dev}, access: write, kubeconfig: made-up/dev}
  - {name: staging, labels: {env: staging}, access: write, kubeconfig: made-up/staging}
  - {name: prod-eu, labels: {env: prod, region: eu}, access: write, kubeconfig: made-up/prod-eu}
  - {name: prod-us, labels: {env: prod, region: us}, access: write, kubeconfig: made-up/prod-us}
  - {name: "edge-*", labels: {env: edge, region: eu}}
  - {name: load-test, labels: {env: dev}}
rules:
- name: quota
  for: {apiVersion: v1, kind: Namespace, selector: team}
  rollout: {waves: [{clusters: env=dev}, {clusters: env=staging}], soak: 30m}
  objects:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "$PODS"}}}
