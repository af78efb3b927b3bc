# One small container, which another controller has made.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  labels: {functions.example.dev/function: NAME, functions.example.dev/runtime: go}
  annotations: {functions.example.dev/creator: "system:serviceaccount:TEAM:deployer"}
  finalizers: [functions.example.dev/routes]
  ownerReferences: [{apiVersion: functions.example.dev/v1, kind: Function, name: NAME, uid: OWNER, controller: true, blockOwnerDeletion: true}]
spec:
  replicas: 1
  selector: {matchLabels: {functions.example.dev/function: NAME}}
  template:
    metadata:
      labels: {functions.example.dev/function: NAME}
    spec:
      enableServiceLinks: false
      containers:
      - name: function
        image: registry.example.com/functions/NAME@sha256:DIGEST
        ports: [{containerPort: 8080}]
        resources: {requests: {cpu: 10m, memory: 64Mi}}
        readinessProbe: {tcpSocket: {port: 8080}}
