# A custom kind with each way in which the API server can merge a list or a map.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              enabled: {type: boolean}
              colour: {type: string, default: grey}
              steps: {type: array, x-kubernetes-list-type: atomic, items: {type: string}}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              members:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    role: {type: string}
                    weight: {type: integer, default: 1}
              settings: {type: object, additionalProperties: {type: string}}
              match: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
