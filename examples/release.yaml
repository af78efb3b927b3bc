# The release that `duckpond --release` applies. Its image tag should be v2.
apiVersion: apps.pond.example/v1
kind: App
metadata: {name: checkout, namespace: staging}
spec: {image: "checkout:2v"}
---
apiVersion: messaging.pond.example/v1
kind: Queue
metadata: {name: payments, namespace: staging}
spec: {capacity: 100}
