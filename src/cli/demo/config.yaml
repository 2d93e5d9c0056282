# The config of `serve --demo`. It starts with 20 for $PODS, and the change to 50 is being rolled out.
ruleObjects: {enabled: true}
rules:
- name: quota
  for: {apiVersion: v1, kind: Namespace, selector: team}
  rollout: {waves: [team=checkout, 60%], soak: 5m, approval: true}
  objects:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "$PODS"}}}
