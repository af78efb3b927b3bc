apiVersion: v1
kind: Secret
metadata: {name: token}
spec: {schedule: hunter2}
