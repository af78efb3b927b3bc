# duckwatch serve as four shards, at https://duckwatch-I.duckwatch.duckwatch-sharded.svc:8443.
# It shares no object with the two replicas, so either can be applied or deleted
# beside the other. Change replicas and --shard together.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: duckwatch-sharded
resources:
  - ../base
images:
  - {name: duckwatch, newName: registry.example.com/duckwatch, newTag: dev}
transformers:
  - |
    apiVersion: builtin
    kind: SuffixTransformer
    metadata: {name: cluster-scoped}
    suffix: -sharded
    fieldSpecs:
      - {kind: ClusterRole, path: metadata/name}
      - {kind: ClusterRoleBinding, path: metadata/name}
patches:
  - target: {kind: Deployment}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: StatefulSet}
      - {op: remove, path: /spec/strategy}
      - {op: add, path: /spec/serviceName, value: duckwatch}
      - {op: add, path: /spec/podManagementPolicy, value: Parallel}
      - {op: replace, path: /spec/replicas, value: 4}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--shard=$(SHARD)/4"}
      # That keeps an object with its owners, so that a fault raises one alert.
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shard-by=namespace}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: SHARD
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
  # Each shard has a name of its own, and no address stands for them all.
  - target: {kind: Service}
    patch: |
      - {op: add, path: /spec/clusterIP, value: None}
