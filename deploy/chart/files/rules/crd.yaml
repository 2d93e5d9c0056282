---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rules.chandler.dev
spec:
  group: chandler.dev
  names:
    kind: Rule
    listKind: RuleList
    plural: rules
    singular: rule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.subjects
      name: Subjects
      type: integer
    - jsonPath: .status.targets
      name: Targets
      type: integer
    - jsonPath: .status.attention
      name: Attention
      type: integer
    - jsonPath: .status.wave
      name: Wave
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A Rule says which objects and fields should exist for each object of some kind. Whoever may write one has all the permissions of chandler's worker. A Rule is no Secret: a value that is spelled out in it is as readable as the Rule, and travels with its events. For a Secret's data use `chandler.generate` or `copy`, whose values never leave the Secrets."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                maxLength: 63
                pattern: ^[a-z0-9-]+$
                type: string
            type: object
          spec:
            description: "A rule as in chandler's config, less its name. It is no Secret: use `chandler.generate` or `copy` for a value that its readers must not see."
            properties:
              adopt:
                description: Take over an object that is in the way.
                nullable: true
                type: boolean
              copy:
                description: >-
                  Secrets and ConfigMaps to copy. A copy follows its source, and a Secret's data
                  is never kept.
                items:
                  properties:
                    annotations:
                      description: The keys of the source's annotations that are copied.
                      items:
                        type: string
                      nullable: true
                      type: array
                    chandler:
                      description: Options for this copy.
                      nullable: true
                      properties:
                        append:
                          description: "In a patch: members to keep in a list that the API server treats as one value."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        force:
                          description: "In a patch: take a field that somebody else has set differently."
                          nullable: true
                          type: boolean
                        generate:
                          additionalProperties:
                            nullable: true
                            properties:
                              characters:
                                description: Spells out what the value may consist of. Unset, letters and digits.
                                nullable: true
                                type: string
                              length:
                                description: From 1 to 4096. Unset, 32.
                                minimum: 0
                                nullable: true
                                type: integer
                            type: object
                          description: "In a Secret: keys that get a random value, which is in no event, log or plan."
                          nullable: true
                          type: object
                        ignore:
                          description: "In an object: paths, like spec.replicas, that are set at creation and are then somebody else's."
                          items:
                            type: string
                          nullable: true
                          type: array
                        mode:
                          description: In the place of the rule's.
                          enum:
                          - repair
                          - enforce
                          - ifAbsent
                          - once
                          nullable: true
                          type: string
                        onRelease:
                          description: In the place of the rule's.
                          enum:
                          - delete
                          - keep
                          nullable: true
                          type: string
                        waitFor:
                          description: "A CEL expression. False: this target is not created yet, and one that exists is left as it is."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        when:
                          description: "A CEL expression. False: this target is not claimed, and so is released."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    keys:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: >-
                        The keys of the source's data that are copied, each with its new name if this
                        is a map.
                      items:
                        type: string
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    kind:
                      description: The source's kind, and the copy's.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    labels:
                      description: >-
                        The keys of the source's labels that are copied. In these and the next, `*`
                        stands for any text.
                      items:
                        type: string
                      nullable: true
                      type: array
                    name:
                      description: The one source. Without it, the sources are chosen by selector and sourceType.
                      nullable: true
                      type: string
                    namespace:
                      description: >-
                        The source's namespace, which by default is the subject's. It is never an
                        expression, or a tenant could choose whose Secret to get.
                      nullable: true
                      type: string
                    selector:
                      anyOf:
                      - maxProperties: 0
                      - maxProperties: 1
                        required:
                        - matchExpressions
                      - maxProperties: 1
                        required:
                        - matchLabels
                      - maxProperties: 2
                        required:
                        - matchExpressions
                        - matchLabels
                      description: The labels of the sources.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements that all have to hold.
                          items:
                            properties:
                              key:
                                description: A label's key.
                                type: string
                              operator:
                                description: How the label's value is compared.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For In and NotIn.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          nullable: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          description: Labels that all have to be there, with these values.
                          nullable: true
                          type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sourceType:
                      description: The type of the source Secrets.
                      nullable: true
                      type: string
                    to:
                      description: >-
                        Where the copy goes. By default it has the subject's namespace, and the
                        source's name.
                      nullable: true
                      properties:
                        name:
                          description: It may have ${…}.
                          nullable: true
                          type: string
                        namespace:
                          description: It may have ${…}.
                          nullable: true
                          type: string
                      type: object
                    type:
                      description: The copy's type. Unset, the source's.
                      nullable: true
                      type: string
                  required:
                  - kind
                  type: object
                nullable: true
                type: array
              entities:
                description: >-
                  Backstage entities for the catalog, each a Domain, Group, Resource or System,
                  with ${…} for CEL expressions.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              for:
                anyOf:
                - maxProperties: 2
                  required:
                  - apiVersion
                  - kind
                - maxProperties: 3
                  required:
                  - apiVersion
                  - kind
                  - resource
                - maxProperties: 3
                  required:
                  - apiVersion
                  - kind
                  - selector
                - maxProperties: 4
                  required:
                  - apiVersion
                  - kind
                  - resource
                  - selector
                description: "The subjects, for each of which the targets are made: a kind with an optional selector, or a list of these."
                items:
                  anyOf:
                  - maxProperties: 2
                    required:
                    - apiVersion
                    - kind
                  - maxProperties: 3
                    required:
                    - apiVersion
                    - kind
                    - resource
                  - maxProperties: 3
                    required:
                    - apiVersion
                    - kind
                    - selector
                  - maxProperties: 4
                    required:
                    - apiVersion
                    - kind
                    - resource
                    - selector
                  properties:
                    apiVersion:
                      description: Like v1 or apps/v1.
                      type: string
                    kind:
                      description: Like Namespace.
                      type: string
                    resource:
                      description: The kind's plural, where that is irregular.
                      nullable: true
                      type: string
                    selector:
                      anyOf:
                      - maxProperties: 0
                      - maxProperties: 1
                        required:
                        - matchExpressions
                      - maxProperties: 1
                        required:
                        - matchLabels
                      - maxProperties: 2
                        required:
                        - matchExpressions
                        - matchLabels
                      description: "Labels that a subject has: a string as for `kubectl -l`, or a label selector. Unset, every object of the kind is one."
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements that all have to hold.
                          items:
                            properties:
                              key:
                                description: A label's key.
                                type: string
                              operator:
                                description: How the label's value is compared.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For In and NotIn.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          nullable: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          description: Labels that all have to be there, with these values.
                          nullable: true
                          type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  type: object
                properties:
                  apiVersion:
                    description: Like v1 or apps/v1.
                    type: string
                  kind:
                    description: Like Namespace.
                    type: string
                  resource:
                    description: The kind's plural, where that is irregular.
                    nullable: true
                    type: string
                  selector:
                    anyOf:
                    - maxProperties: 0
                    - maxProperties: 1
                      required:
                      - matchExpressions
                    - maxProperties: 1
                      required:
                      - matchLabels
                    - maxProperties: 2
                      required:
                      - matchExpressions
                      - matchLabels
                    description: "Labels that a subject has: a string as for `kubectl -l`, or a label selector. Unset, every object of the kind is one."
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that all have to hold.
                        items:
                          properties:
                            key:
                              description: A label's key.
                              type: string
                            operator:
                              description: How the label's value is compared.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: For In and NotIn.
                              items:
                                type: string
                              nullable: true
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        nullable: true
                        type: array
                      matchLabels:
                        additionalProperties:
                          nullable: true
                          type: string
                        description: Labels that all have to be there, with these values.
                        nullable: true
                        type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - apiVersion
                - kind
                x-kubernetes-preserve-unknown-fields: true
              forEach:
                description: >-
                  A CEL expression for a list or a map. Objects, copies, patches and entities are
                  made once for each `item`.
                nullable: true
                type: string
              lookups:
                description: The kinds that `lookup()` may read, like configmaps/v1 or deployments.apps/v1.
                items:
                  anyOf:
                  - maxProperties: 2
                    required:
                    - apiVersion
                    - kind
                  - maxProperties: 3
                    required:
                    - apiVersion
                    - kind
                    - resource
                  pattern: /
                  properties:
                    apiVersion:
                      description: Like v1 or apps/v1.
                      type: string
                    kind:
                      description: Like ConfigMap.
                      type: string
                    resource:
                      description: The kind's plural, where that is irregular.
                      nullable: true
                      type: string
                  required:
                  - apiVersion
                  - kind
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              mode:
                description: "How strictly objects and copies are kept. repair, the default: edits are undone. enforce: added fields go too. ifAbsent: made whenever missing. once: made one time."
                enum:
                - repair
                - enforce
                - ifAbsent
                - once
                nullable: true
                type: string
              objects:
                description: "The objects that each subject gets, as manifests with ${…} for CEL expressions. A Secret's value that is spelled out here is as readable as the rule: use `chandler.generate` or `copy`."
                items:
                  properties:
                    apiVersion:
                      description: The target's, without expressions.
                      type: string
                    chandler:
                      description: Options for this target. They are never sent.
                      nullable: true
                      properties:
                        append:
                          description: "In a patch: members to keep in a list that the API server treats as one value."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        force:
                          description: "In a patch: take a field that somebody else has set differently."
                          nullable: true
                          type: boolean
                        generate:
                          additionalProperties:
                            nullable: true
                            properties:
                              characters:
                                description: Spells out what the value may consist of. Unset, letters and digits.
                                nullable: true
                                type: string
                              length:
                                description: From 1 to 4096. Unset, 32.
                                minimum: 0
                                nullable: true
                                type: integer
                            type: object
                          description: "In a Secret: keys that get a random value, which is in no event, log or plan."
                          nullable: true
                          type: object
                        ignore:
                          description: "In an object: paths, like spec.replicas, that are set at creation and are then somebody else's."
                          items:
                            type: string
                          nullable: true
                          type: array
                        mode:
                          description: In the place of the rule's.
                          enum:
                          - repair
                          - enforce
                          - ifAbsent
                          - once
                          nullable: true
                          type: string
                        onRelease:
                          description: In the place of the rule's.
                          enum:
                          - delete
                          - keep
                          nullable: true
                          type: string
                        waitFor:
                          description: "A CEL expression. False: this target is not created yet, and one that exists is left as it is."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        when:
                          description: "A CEL expression. False: this target is not claimed, and so is released."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    kind:
                      description: The target's, without expressions.
                      type: string
                    metadata:
                      description: The target's name, and those parts of its metadata that a rule may set.
                      properties:
                        annotations:
                          description: A map, or an expression for one.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        labels:
                          description: A map, or an expression for one.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: It may have ${…}.
                          type: string
                        namespace:
                          description: Unset, the subject's. Empty for a cluster-scoped custom kind.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              onRelease:
                description: >-
                  What happens to a target that is no longer wanted. Unset, kinds that hold data
                  are kept, and others deleted.
                enum:
                - delete
                - keep
                nullable: true
                type: string
              patches:
                description: Fields in other people's objects, each as a manifest with just those fields.
                items:
                  properties:
                    apiVersion:
                      description: The target's, without expressions.
                      type: string
                    chandler:
                      description: Options for this target. They are never sent.
                      nullable: true
                      properties:
                        append:
                          description: "In a patch: members to keep in a list that the API server treats as one value."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        force:
                          description: "In a patch: take a field that somebody else has set differently."
                          nullable: true
                          type: boolean
                        generate:
                          additionalProperties:
                            nullable: true
                            properties:
                              characters:
                                description: Spells out what the value may consist of. Unset, letters and digits.
                                nullable: true
                                type: string
                              length:
                                description: From 1 to 4096. Unset, 32.
                                minimum: 0
                                nullable: true
                                type: integer
                            type: object
                          description: "In a Secret: keys that get a random value, which is in no event, log or plan."
                          nullable: true
                          type: object
                        ignore:
                          description: "In an object: paths, like spec.replicas, that are set at creation and are then somebody else's."
                          items:
                            type: string
                          nullable: true
                          type: array
                        mode:
                          description: In the place of the rule's.
                          enum:
                          - repair
                          - enforce
                          - ifAbsent
                          - once
                          nullable: true
                          type: string
                        onRelease:
                          description: In the place of the rule's.
                          enum:
                          - delete
                          - keep
                          nullable: true
                          type: string
                        waitFor:
                          description: "A CEL expression. False: this target is not created yet, and one that exists is left as it is."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        when:
                          description: "A CEL expression. False: this target is not claimed, and so is released."
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    kind:
                      description: The target's, without expressions.
                      type: string
                    metadata:
                      description: The target's name, and those parts of its metadata that a rule may set.
                      properties:
                        annotations:
                          description: A map, or an expression for one.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        labels:
                          description: A map, or an expression for one.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: It may have ${…}.
                          type: string
                        namespace:
                          description: Unset, the subject's. Empty for a cluster-scoped custom kind.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              paused:
                description: Write and release nothing on its account.
                nullable: true
                type: boolean
              rollout:
                description: Gives a change to the subjects in waves.
                nullable: true
                properties:
                  approval:
                    description: Past the first wave, wait until the revision is in cluster.approvedRollouts.
                    nullable: true
                    type: boolean
                  healthy:
                    description: An expression over `target` that has to hold before the next wave begins.
                    nullable: true
                    type: string
                  soak:
                    description: How long a written wave is watched before the next begins, like 5m.
                    nullable: true
                    type: string
                  waves:
                    description: "Each is a selector on the subject's namespace, like ring=canary, or a share of all subjects, like 10%, or {clusters: SELECTOR}, for all subjects of the clusters with those labels. The rest are the last wave."
                    items:
                      anyOf:
                      - maxProperties: 0
                      - maxProperties: 1
                        required:
                        - clusters
                      - maxProperties: 1
                        required:
                        - matchExpressions
                      - maxProperties: 2
                        required:
                        - clusters
                        - matchExpressions
                      - maxProperties: 1
                        required:
                        - matchLabels
                      - maxProperties: 2
                        required:
                        - clusters
                        - matchLabels
                      - maxProperties: 2
                        required:
                        - matchExpressions
                        - matchLabels
                      - maxProperties: 3
                        required:
                        - clusters
                        - matchExpressions
                        - matchLabels
                      properties:
                        clusters:
                          description: A selector on the cluster's labels, like env=dev.
                          nullable: true
                          type: string
                        matchExpressions:
                          description: Requirements that all have to hold.
                          items:
                            properties:
                              key:
                                description: A label's key.
                                type: string
                              operator:
                                description: How the label's value is compared.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For In and NotIn.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          nullable: true
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          description: Labels that all have to be there, with these values.
                          nullable: true
                          type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                required:
                - waves
                type: object
              statusCondition:
                description: >-
                  The type of a condition, like Provisioned, that says on each subject whether
                  its targets are as claimed.
                nullable: true
                type: string
              targetNamespaces:
                description: >-
                  Namespaces other than the subject's that targets may be in. `*` stands for any
                  text.
                items:
                  type: string
                nullable: true
                type: array
              variables:
                description: Named CEL expressions, read as `variables.NAME`. Each may use those above it.
                items:
                  properties:
                    expression:
                      description: In CEL.
                      type: string
                    name:
                      description: What follows `variables.` in an expression.
                      type: string
                  required:
                  - name
                  - expression
                  type: object
                nullable: true
                type: array
              when:
                description: A CEL expression over the subject, `object`, that must be true.
                nullable: true
                type: string
            required:
            - for
            type: object
          status:
            default:
              conditions:
              - message: "No worker has seen it yet. One needs cluster.access: write and ruleObjects.enabled."
                reason: Unseen
                status: Unknown
                type: Ready
              observedGeneration: -1
            description: Only a worker with write access writes it.
            properties:
              attention:
                description: How many verdicts need attention.
                minimum: 0
                nullable: true
                type: integer
              conditions:
                description: "Ready: every target is as claimed. Reconciling: the worker is getting there. Stalled: it needs a person."
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      nullable: true
                      type: string
                    message:
                      description: Why, and what to do.
                      nullable: true
                      type: string
                    observedGeneration:
                      description: The generation that it is about.
                      nullable: true
                      type: integer
                    reason:
                      description: Why, in one word.
                      nullable: true
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Ready, Reconciling or Stalled.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                description: The first few verdicts that need attention.
                items:
                  properties:
                    message:
                      description: The verdict's sentence.
                      type: string
                    reason:
                      description: The verdict's reason.
                      type: string
                    subject:
                      description: The subject, or the kind that cannot be listed.
                      type: string
                    target:
                      description: The target, if the verdict is on one.
                      nullable: true
                      type: string
                  required:
                  - subject
                  - reason
                  - message
                  type: object
                nullable: true
                type: array
              observedGeneration:
                description: >-
                  The generation that all of this is about. It is -1 until a worker with write
                  access has seen the Rule.
                nullable: true
                type: integer
              revision:
                description: >-
                  A digest of the rule and of the `vars` that it uses, by which a rollout is
                  approved.
                nullable: true
                type: string
              subjects:
                description: How many objects the rule selects.
                minimum: 0
                nullable: true
                type: integer
              targets:
                description: How many objects and patches the rule claims, or has yet to release.
                minimum: 0
                nullable: true
                type: integer
              wave:
                description: "While a rollout is under way: how many of its waves have begun, like 1/3."
                nullable: true
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
