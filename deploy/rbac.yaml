apiVersion: v1
kind: ServiceAccount
metadata:
  name: duckwatch
---
# What every instance needs: to check its callers and to find kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: duckwatch
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: duckwatch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: duckwatch}
subjects:
  - {kind: ServiceAccount, name: duckwatch}
---
# The built-in kinds that the built-in ducks name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: duckwatch-builtin-kinds
rules:
  - {apiGroups: [""], resources: [nodes, pods, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: duckwatch-builtin-kinds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: duckwatch-builtin-kinds}
subjects:
  - {kind: ServiceAccount, name: duckwatch}
---
# Custom kinds. Kubernetes fills this role from those that have the label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: duckwatch-custom-kinds
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {duckwatch/aggregate-to-custom-kinds: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: duckwatch-custom-kinds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: duckwatch-custom-kinds}
subjects:
  - {kind: ServiceAccount, name: duckwatch}
---
# Bind this to whatever scrapes /metrics. It is bound to nobody here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: duckwatch-metrics
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
