apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: duckwatch
labels:
  - pairs: {app.kubernetes.io/name: duckwatch}
    includeSelectors: true
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
  - service.yaml
