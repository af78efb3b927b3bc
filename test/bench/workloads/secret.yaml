apiVersion: v1
kind: Secret
metadata:
  name: NAME
  labels: {app.kubernetes.io/name: NAME, cache: CACHE}
stringData:
  payload: PAYLOAD
