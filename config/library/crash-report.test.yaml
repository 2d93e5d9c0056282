cases:
- name: three restarts in all get a Job
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: web, uid: 0a1b2c3d-0000-4000-8000-000000000000}
    status: {containerStatuses: [{name: web, restartCount: 2}, {name: proxy, restartCount: 1}]}
  verdicts:
    web: Selected
  expect:
  - apiVersion: batch/v1
    kind: Job
    metadata:
      labels:
        deleteme: allow
      name: get-debug-data-web-0a1b2c3d
      namespace: shop
    spec:
      template:
        metadata:
          labels:
            deleteme: allow
            requestpdname: pod-web
        spec:
          automountServiceAccountToken: true
          containers:
          - args:
            - shop
            - web
            image: example.com/crash-report:1
            name: report
          restartPolicy: OnFailure

- name: two restarts get none
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: web, uid: 0a1b2c3d-0000-4000-8000-000000000000}
    status: {containerStatuses: [{name: web, restartCount: 1}, {name: proxy, restartCount: 1}]}
  verdicts:
    web: NotSelected
  expect: []

- name: the Job's own pod gets none
  objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: web, uid: 0a1b2c3d-0000-4000-8000-000000000000, labels: {deleteme: allow}}
    status: {containerStatuses: [{name: web, restartCount: 2}, {name: proxy, restartCount: 1}]}
  verdicts:
    web: NotSelected
  expect: []
