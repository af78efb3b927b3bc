# Only the CronJob mounts the claim, so that is not bound before its first run.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: reports
  namespace: {{ .Release.Namespace }}
  annotations: {helm.sh/resource-policy: keep}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: {{ .Release.Namespace }}
spec:
  schedule: "0 3 29 2 *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: "report:1"}]
          volumes: [{name: out, persistentVolumeClaim: {claimName: reports}}]
