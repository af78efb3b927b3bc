apiVersion: v1
kind: Service
metadata:
  name: duckwatch
spec:
  ports:
    - {name: https, port: 443, targetPort: https}
