apiVersion: v1
kind: Secret
metadata:
  name: NAME
  labels: {app.kubernetes.io/name: NAME, cache: stub}
stringData:
  payload: PAYLOAD
