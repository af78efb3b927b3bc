apiVersion: example.com/v1
kind: Gateway
metadata:
  name: front
status:
  address: {url: "http://front.example.com"}
---
apiVersion: example.com/v1
kind: Emitter
metadata:
  name: sample
spec:
  sink:
    ref: {apiVersion: example.com/v1, kind: Gateway, name: front}
    uri: /events
