# Found by its label as an addressable, and by its schema as conditions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.web.example
  labels: {duck.knative.dev/addressable: "true"}
spec:
  group: web.example
  scope: Namespaced
  names: {kind: Site, plural: sites, shortNames: [st], categories: [web]}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {schedule: {type: string}}}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              address: {type: object, properties: {url: {type: string}}}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
# The same Kind in another group, with no namespace, found by its schema alone.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.world.example}
spec:
  group: world.example
  scope: Cluster
  names: {kind: Site, plural: sites}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {address: {type: object, properties: {url: {type: string}}}}}
---
# It has addresses, but no URL in them, and an older version that clashes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: doors.web.example}
spec:
  group: web.example
  scope: Namespaced
  names: {kind: Door, plural: doors, categories: [web]}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status:
            type: object
            properties:
              addresses: {type: array, items: {type: object, properties: {value: {type: string}}}}
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {address: {type: string}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.web.example}
spec:
  group: web.example
  scope: Namespaced
  names: {kind: Blob, plural: blobs}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
