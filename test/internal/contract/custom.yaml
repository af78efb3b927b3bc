apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.contract.duckwatch.test}
spec:
  group: contract.duckwatch.test
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: &subresources
        status: {}
        scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.running, labelSelectorPath: .status.selector}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                instances: {type: integer, maximum: 100}
                tier: {type: string, default: basic, pattern: "^[a-z]+$"}
                note: {type: string}
            status:
              type: object
              properties:
                running: {type: integer}
                selector: {type: string}
    - {name: v1beta1, served: true, storage: false, subresources: *subresources, schema: *schema}
---
# As in a Knative Service, a container needs no name.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: functions.contract.duckwatch.test}
spec:
  group: contract.duckwatch.test
  scope: Namespaced
  names: {kind: Function, plural: functions}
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
                template:
                  type: object
                  properties:
                    spec:
                      type: object
                      properties:
                        containers:
                          type: array
                          items:
                            type: object
                            properties: {name: {type: string}, image: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.contract.duckwatch.test}
spec:
  group: contract.duckwatch.test
  scope: Namespaced
  names: {kind: Crate, plural: crates}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: patched}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: status}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: scaled}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: pruned}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: refused}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: dry}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: applied}, spec: {instances: 2, note: private}, status: {running: 1, selector: app=db}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: finalized, finalizers: [duckwatch.test/hold]}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Pool, metadata: {name: uncounted}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Function, metadata: {name: hello}, spec: {template: {spec: {containers: [{image: app}]}}}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Crate, metadata: {name: revision}, spec: {timeoutSeconds: 300, containers: [{name: app, image: app}]}}
---
{apiVersion: contract.duckwatch.test/v1, kind: Crate, metadata: {name: machines}, spec: {template: {spec: {version: v1}}}}
