# What may be claimed. In a `claim`, a key that ends in ? is there or not, `oneOf` picks one value, and `someOf` makes a
# list of any of its members. Every outcome must be valid.
#
# `fixed` has the fields that the API server lets nobody change. `additions` has what others may add, by JSON pointer.
# There, "theirs" and 7000 are made unique for each edit. No claim uses them, so a value shows who set it.
# `ignorable` has what a rule may `ignore`, besides a label. There, * stands for each member of a list.

- name: deployment
  scalable: true
  ignorable: [/spec/replicas, /spec/minReadySeconds, /spec/template/spec/containers/*/image]
  claim:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      replicas?: {oneOf: [0, 2, 3]}
      minReadySeconds?: {oneOf: [0, 5]}
      paused?: false
      strategy?: {oneOf: [{}, {type: Recreate}, {rollingUpdate: {maxSurge: 2}}]}
      selector: {matchLabels: {app: web}}
      template: &template
        metadata: {labels: {app: web, track?: {oneOf: [stable, canary]}}}
        spec:
          serviceAccountName?: {oneOf: [runner, builder]}
          nodeSelector?: {oneOf: [{}, {disk: ssd}, {disk: ssd, zone: a}]}
          tolerations?: {someOf: [{key: spot, operator: Exists}]}
          volumes?: {someOf: [{name: scratch, emptyDir: {}}, {name: settings, configMap: {name: settings}}]}
          containers:
            oneOf:
            - - &container
                name: main
                image: {oneOf: ["example.invalid/main:1", "example.invalid/main:2"]}
                args?: {someOf: [serve, verbose]}
                stdin?: false
                env?:
                  someOf:
                  - {name: MODE, value: {oneOf: [strict, lax, ""]}}
                  - oneOf:
                    - {name: POD, value: unknown}
                    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                ports?:
                  someOf:
                  - {name: http, containerPort: {oneOf: [80, 8080]}}
                  - {name: dns-tcp, containerPort: 53}
                  - {name: dns-udp, containerPort: 53, protocol: UDP}
                resources?: {limits?: {cpu?: {oneOf: ["0.5", 2]}, memory?: 1024Mi}}
            - [*container, {name: side, image: "example.invalid/side:1"}]
  additions: &workload
    /spec/minReadySeconds: 7000
    /spec/template/metadata/annotations/theirs: theirs
    /spec/template/spec/nodeSelector/theirs: theirs
    /spec/template/spec/tolerations/-: {key: theirs, operator: Exists}
    /spec/template/spec/volumes/-: {name: theirs, emptyDir: {}}
    /spec/template/spec/containers/-: {name: theirs, image: "example.invalid/theirs:1"}
    /spec/template/spec/containers/0/args/-: theirs
    /spec/template/spec/containers/0/env/-: {name: theirs, value: theirs}
    /spec/template/spec/containers/0/workingDir: /theirs

- name: statefulset
  scalable: true
  fixed: [/spec/serviceName, /spec/podManagementPolicy]
  claim:
    apiVersion: apps/v1
    kind: StatefulSet
    spec:
      serviceName: {oneOf: [old, new]}
      podManagementPolicy?: Parallel
      replicas?: {oneOf: [0, 2, 3]}
      updateStrategy?: {type: OnDelete}
      selector: {matchLabels: {app: web}}
      template: *template
  additions: *workload

- name: daemonset
  ignorable: [/spec/template/spec/containers/*/image]
  claim:
    apiVersion: apps/v1
    kind: DaemonSet
    spec:
      revisionHistoryLimit?: {oneOf: [0, 3]}
      selector: {matchLabels: {app: web}}
      template: *template
  additions: *workload

- name: job
  fixed: [/spec/template]
  claim:
    apiVersion: batch/v1
    kind: Job
    spec:
      activeDeadlineSeconds?: {oneOf: [60, 600]}
      ttlSecondsAfterFinished?: {oneOf: [0, 60]}
      template: &run
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: {oneOf: ["example.invalid/main:1", "example.invalid/main:2"]}
            env?: {someOf: [{name: MODE, value: strict}]}
  additions: {/spec/activeDeadlineSeconds: 7000, /spec/ttlSecondsAfterFinished: 7000}

- name: cronjob
  ignorable: [/spec/suspend]
  claim:
    apiVersion: batch/v1
    kind: CronJob
    spec:
      schedule: {oneOf: ["0 * * * *", "@daily"]}
      suspend?: {oneOf: [true, false]}
      successfulJobsHistoryLimit?: {oneOf: [0, 5]}
      jobTemplate: {spec: {backoffLimit?: 0, template: *run}}
  additions:
    /spec/startingDeadlineSeconds: 7000
    /spec/jobTemplate/spec/template/spec/containers/0/env/-: {name: theirs, value: theirs}

- name: service
  claim:
    apiVersion: v1
    kind: Service
    spec:
      type?: {oneOf: [ClusterIP, NodePort]}
      selector?: {oneOf: [{}, {app: web}, {app: web, track: stable}]}
      sessionAffinity?: ClientIP
      publishNotReadyAddresses?: {oneOf: [true, false]}
      ports: &ports
        oneOf:
        - [{name: http, port: {oneOf: [80, 8080]}, targetPort?: {oneOf: [9090, web]}}]
        - [{name: http, port: 80}, {name: https, port: 443, protocol?: TCP}]
        - [{name: dns-tcp, port: 53, protocol?: TCP}, {name: dns-udp, port: 53, protocol: UDP}]
        - [{name: dns-udp, port: 53, protocol: UDP}]
  additions: &service
    /spec/ports/-: {name: theirs, port: 7000}
    /spec/ports/0/appProtocol: theirs
    /spec/selector/theirs: theirs

- name: headless
  fixed: [/spec/clusterIP]
  claim:
    apiVersion: v1
    kind: Service
    # Without a selector it is made dual-stack, and a cluster with one IP family then refuses to give it one.
    spec: {clusterIP?: None, selector: {app: web, track?: stable}, ports: *ports}
  additions: *service

- name: ingress
  claim:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    spec:
      ingressClassName?: {oneOf: [inner, outer]}
      defaultBackend: {service: {name: web, port: {oneOf: [{number: 80}, {name: http}]}}}
      tls?: {someOf: [{secretName: tls}]}
  additions: {/spec/tls/-: {secretName: theirs}, /spec/rules/-: {host: theirs.example.com}}

- name: networkpolicy
  claim:
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    spec:
      podSelector: {oneOf: [{}, {}, {matchLabels: {app: web}}]}
      policyTypes: {oneOf: [[Ingress], [Ingress, Egress]]}
      ingress?: {someOf: [{from: [{podSelector: {}}]}, {ports: [{port: 80}]}]}
      egress?: {someOf: [{ports: [{port: 53, protocol: UDP}, {port: 53}]}]}
  additions:
    /spec/podSelector/matchLabels/theirs: theirs
    /spec/ingress/-: {}
    /spec/egress/-: {ports: [{port: 7000}]}

- name: role
  claim:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    rules?: &rules
      someOf:
      - {apiGroups: [""], resources: [pods], verbs: [get, list]}
      - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  additions: &role {/rules/-: {apiGroups: [""], resources: [theirs], verbs: [get]}}

- name: clusterrole
  clusterScoped: true
  claim: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules?: *rules}
  additions: *role

- name: aggregated
  clusterScoped: true
  claim:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: {oneOf: [viewers, editors]}}}]}
    rules: []
  additions: {/aggregationRule/clusterRoleSelectors/-: {matchLabels: {part-of: theirs}}}

- name: rolebinding
  fixed: [/roleRef]
  claim:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {oneOf: [view, edit]}}
    subjects?: {someOf: [{kind: Group, name: team}, {kind: ServiceAccount, name: runner}]}
  additions: {/subjects/-: {kind: User, name: theirs}}

- name: serviceaccount
  ignorable: [/imagePullSecrets, /automountServiceAccountToken]
  claim:
    apiVersion: v1
    kind: ServiceAccount
    automountServiceAccountToken?: {oneOf: [true, false]}
    imagePullSecrets?: {someOf: [{name: registry}]}
    secrets?: {someOf: [{name: first}, {name: second}]}
  additions: {/imagePullSecrets/-: {name: theirs}, /secrets/-: {name: theirs}}

- name: quota
  ignorable: [/spec/hard/pods]
  claim:
    apiVersion: v1
    kind: ResourceQuota
    spec:
      hard:
        pods?: {oneOf: ["1000", 20, "0"]}
        requests.cpu?: {oneOf: ["0.5", 2000m, "1e3"]}
        limits.memory?: {oneOf: [1024Mi, 1.5Gi]}
  additions: {/spec/hard/requests.storage: "7000"}

- name: limitrange
  claim:
    apiVersion: v1
    kind: LimitRange
    spec:
      limits:
        someOf:
        - {type: Container, max: {cpu: {oneOf: ["0.5", 4000m]}, memory?: 2048Mi}}
        - {type: Pod, max: {memory: 1.5Gi}}
  additions: {/spec/limits/-: {type: PersistentVolumeClaim, max: {storage: "7000"}}}

- name: budget
  claim:
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    spec:
      oneOf:
      - {minAvailable: {oneOf: [0, 1, 50%]}, selector?: &pods {oneOf: [{}, {matchLabels: {app: web}}]}}
      - {maxUnavailable: 1, selector?: *pods}
  additions: {/spec/selector/matchLabels/theirs: theirs, /spec/unhealthyPodEvictionPolicy: AlwaysAllow}

- name: storageclass
  clusterScoped: true
  fixed: [/parameters, /reclaimPolicy]
  claim:
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    provisioner: example.com/disks
    parameters?: {disk: {oneOf: [ssd, nvme]}}
    reclaimPolicy?: Retain
    allowVolumeExpansion?: {oneOf: [true, false]}
    mountOptions?: {someOf: [noatime]}
  additions: {/mountOptions/-: theirs}

- name: priorityclass
  clusterScoped: true
  fixed: [/value]
  claim:
    apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    value: {oneOf: [0, 10]}
    description?: {oneOf: ["", urgent]}
  additions: {/description: theirs}

- name: configmap
  ignorable: [/data/first, /data/second]
  claim: &configmap
    apiVersion: v1
    kind: ConfigMap
    data?: {first?: {oneOf: [one, uno, ""]}, second?: two, third?: three}
  additions: {/data/theirs: theirs, /binaryData/theirs.bin: AAAA}

- {name: configmap-copy, copied: true, claim: *configmap, additions: {/data/theirs: theirs}}

- name: secret
  ignorable: [/data/user, /data/password]
  claim: &secret
    apiVersion: v1
    kind: Secret
    data: {user?: {oneOf: [bWFkZS11cC1h, bWFkZS11cC1i, ""]}, password?: bWFkZS11cC1j, token?: bWFkZS11cC1k}
  additions: {/data/theirs: AAAA}

- {name: secret-copy, copied: true, claim: *secret, additions: {/data/theirs: AAAA}}

- name: widget
  ignorable: [/spec/enabled, /spec/steps]
  claim:
    apiVersion: example.com/v1
    kind: Widget
    spec:
      size: {oneOf: [0, 1, 2]}
      enabled?: {oneOf: [true, false]}
      colour?: {oneOf: ["", red, grey]}
      steps?: {someOf: [build, ship]}
      tags?: {someOf: [fast, cheap]}
      members?: {someOf: [{name: first, role?: lead, weight?: 2}, {name: second, role?: ""}]}
      settings?: {depth?: deep, width?: wide}
      match?: {app?: web, track?: stable}
  additions:
    /spec/steps/-: theirs
    /spec/tags/-: theirs
    /spec/members/-: {name: theirs}
    /spec/members/0/role: theirs
    /spec/settings/theirs: theirs
    /spec/match/theirs: theirs
