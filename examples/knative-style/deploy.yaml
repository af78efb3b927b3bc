# The Emitter kind, and all the access that its controller needs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: emitters.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Emitter, plural: emitters}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Sink, type: string, jsonPath: .status.sinkUri}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                sink:
                  type: object
                  properties:
                    ref:
                      type: object
                      properties:
                        apiVersion: {type: string}
                        group: {type: string}
                        kind: {type: string}
                        namespace: {type: string}
                        name: {type: string}
                        address: {type: string}
                    uri: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: emitter-controller
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: emitter-controller
rules:
  - {apiGroups: [example.com], resources: [emitters], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [emitters/status], verbs: [patch]}
  # The kinds of sink. Add a rule for each that you use.
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [example.com], resources: [gateways], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: emitter-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: emitter-controller}
subjects:
  - {kind: ServiceAccount, name: emitter-controller, namespace: default}
