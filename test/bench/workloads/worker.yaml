# A queue's consumer, applied with kubectl, which keeps a copy of it in an annotation.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  labels: {app: NAME, team: TEAM, tier: backend}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "", kubernetes.io/change-cause: release VERSION}
spec:
  replicas: 8
  strategy: {type: Recreate}
  selector: {matchLabels: {app: NAME}}
  template:
    metadata:
      labels: {app: NAME, team: TEAM, version: VERSION}
      annotations: {checksum/config: DIGEST}
    spec:
      terminationGracePeriodSeconds: 300
      nodeSelector: {pool: batch}
      tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: NAME}}}
      initContainers:
      - {name: migrate, image: "registry.example.com/TEAM/NAME:VERSION", command: [/bin/worker, migrate]}
      containers:
      - name: worker
        image: registry.example.com/TEAM/NAME:VERSION
        command: [/bin/worker, consume, --queue=NAME]
        envFrom: [{secretRef: {name: NAME-broker}}]
        resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
        volumeMounts: [{name: scratch, mountPath: /tmp}]
      volumes: [{name: scratch, emptyDir: {sizeLimit: 5Gi}}]
