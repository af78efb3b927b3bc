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
# The built-in kinds that have a status. Secrets and ConfigMaps have none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: duckwatch-builtin-kinds
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, resourcequotas, services], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicies], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch]}
  - {apiGroups: [flowcontrol.apiserver.k8s.io], resources: [flowschemas, prioritylevelconfigurations], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, servicecidrs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
  # For the Warnings in a why tree, and for what objects refer to. A reference to a
  # ConfigMap cannot be checked unless you add those, which would grant their data too.
  - {apiGroups: [""], resources: [events, serviceaccounts], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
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
# Bind this to whatever scrapes /metrics, along with the two roles above: it gets
# only the series of what it may list. It is bound to nobody here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: duckwatch-metrics
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
