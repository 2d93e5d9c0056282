# Only the fields that chandler reads are described. Others are kept, so that existing manifests apply as they are.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kabaneros.kabanero.io}
spec:
  group: kabanero.io
  scope: Namespaced
  names: {kind: Kabanero, plural: kabaneros}
  versions:
  - name: v1alpha2
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns: &columns
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Pipelines, type: string, jsonPath: .status.pipelinesNamespace}
    - {name: Ignored, type: string, jsonPath: .status.ignoredFields}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          status:
            description: The condition Ready, the namespaces that are bound, and the fields about which nothing is done.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              pipelinesNamespace:
                description: Where pipelines run. Unset, it is this object's namespace.
                type: string
                maxLength: 63
                pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'
              targetNamespaces:
                description: Where pipelines may deploy. Unset, it is this object's namespace.
                type: array
                items: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
  - name: v1alpha1
    served: true
    storage: false
    subresources: {status: {}}
    additionalPrinterColumns: *columns
    schema: *schema
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stacks.kabanero.io}
spec:
  group: kabanero.io
  scope: Namespaced
  names: {kind: Stack, plural: stacks}
  versions:
  - name: v1alpha2
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Summary, type: string, jsonPath: .status.summary}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status:
            description: The condition Ready, and each version with its images and the objects of its pipelines.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              name:
                description: What the archives know as StackId. Unset, it is this object's name.
                type: string
                maxLength: 68
                pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'
              versions:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    desiredState:
                      description: Anything but "inactive" activates this version's pipelines.
                      type: string
                    pipelines:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [sha256]
                        properties:
                          sha256:
                            description: Of the archive.
                            type: string
                            pattern: '^[0-9a-fA-F]{64}$'
                          https:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              url: {type: string}
