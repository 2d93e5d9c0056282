# When a pod's containers have restarted three times in all, one Job collects what is needed to find out why.
# A pod that is never seen at exactly three gets none, so pods that crashed long ago are left alone.
# Put in your own image: it gets the pod's namespace and name, and runs as that namespace's default ServiceAccount.
# The worker holds every Pod in memory for this rule, and needs `patch` on Pods to record that the Job was made.
rules:
- name: crash-report
  # The Job's own pods have this label, and so get no Job.
  for: {apiVersion: v1, kind: Pod, selector: "!deleteme"}
  when: object.?status.?containerStatuses.orValue([]).map(container, container.restartCount).sum() == 3
  mode: once
  onRelease: keep
  objects:
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: get-debug-data-${object.metadata.name}-${object.metadata.uid.substring(0, 8)}
      labels: {deleteme: allow}
    spec:
      template:
        metadata:
          labels: {deleteme: allow, requestpdname: "${shorten('pod-' + object.metadata.name, 63)}"}
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: true
          containers:
          - name: report
            image: example.com/crash-report:1
            args: ["${object.metadata.namespace}", "${object.metadata.name}"]
