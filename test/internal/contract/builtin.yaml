apiVersion: apps/v1
kind: Deployment
metadata: {name: injected}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scaled}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app}]}
status: {replicas: 1}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: injected}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {backoffLimit: 7, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: injected}, spec: {containers: [{name: app, image: app}]}}
---
{apiVersion: v1, kind: PodTemplate, metadata: {name: injected}, template: {spec: {containers: [{name: app, image: app}]}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {a: b}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {a: one}}
