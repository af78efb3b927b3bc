apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: {{ .Release.Namespace }}
  labels: &labels {app.kubernetes.io/instance: {{ .Release.Name }}, app: web}
spec:
  replicas: 2
  progressDeadlineSeconds: {{ .Values.deadline }}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: main, image: {{ .Values.web | quote }}}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: {{ .Release.Namespace }}
spec: {selector: {app: web}, ports: [{port: 80}]}
