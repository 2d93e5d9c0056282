upkeep: once
old:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: a, name: default}}
new:
- &pod
  apiVersion: v1
  kind: Pod
  metadata: {namespace: a, name: pending}
  spec: {containers: [{name: web, image: web}, {name: proxy, image: proxy}]}
- <<: *pod
  metadata: {namespace: a, name: twice}
  status: {containerStatuses: [{name: web, restartCount: 2}]}
- <<: *pod
  metadata: {namespace: a, name: reporter, labels: {deleteme: allow}}
  status: &thrice {containerStatuses: [{name: web, restartCount: 2}, {name: proxy, restartCount: 1}]}
- {<<: *pod, metadata: {namespace: a, name: one}, status: *thrice}
- {<<: *pod, metadata: {namespace: a, name: two}, status: *thrice}
made:
- apiVersion: batch/v1
  kind: Job
  metadata: {namespace: a, name: get-debug-data-one-(uid of one), labels: {deleteme: allow}}
  spec:
    template:
      metadata: {labels: {deleteme: allow, requestpdname: pod-one}}
      spec: {restartPolicy: OnFailure, containers: [{args: [a, one]}]}
- {apiVersion: batch/v1, kind: Job, metadata: {namespace: a, name: get-debug-data-two-(uid of two)}}
edit: {metadata: {labels: {deleteme: never}}}
