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
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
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
  - {name: v1alpha1, served: true, storage: false, schema: *schema}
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
    schema:
      openAPIV3Schema:
        type: object
        properties:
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
