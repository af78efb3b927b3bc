# duckwatch serve as two replicas behind https://duckwatch.duckwatch.svc.
# It needs an image and a TLS Secret named duckwatch-tls: see docs/service.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
images:
  # No image is published. Build the Dockerfile, push it, and name it here.
  - {name: duckwatch, newName: registry.example.com/duckwatch, newTag: dev}
