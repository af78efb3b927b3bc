# duckwatch serve as two replicas behind https://duckwatch.duckwatch.svc.
# It needs an image and a TLS Secret named duckwatch-tls: see docs/service.md.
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
images:
  # No image is published. Build the Dockerfile, push it, and name it here.
  - {name: duckwatch, newName: registry.example.com/duckwatch, newTag: dev}
