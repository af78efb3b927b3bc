# duckwatch serve as four shards, at https://duckwatch-I.duckwatch.duckwatch.svc:8443.
# Apply it in place of the two replicas. Change replicas and --shard together.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - {name: duckwatch, newName: registry.example.com/duckwatch, newTag: dev}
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
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: SHARD
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
  # Each shard has a name of its own, and no address stands for them all.
  - target: {kind: Service}
    patch: |
      - {op: add, path: /spec/clusterIP, value: None}
