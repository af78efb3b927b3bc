apiVersion: apps/v1
kind: Deployment
metadata:
  name: duckwatch
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    spec:
      serviceAccountName: duckwatch
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: duckwatch}
      containers:
        - name: duckwatch
          image: duckwatch
          args:
            - serve
            - health
            # Each duck has caches of its own. Without this one, it starts when a client asks.
            - conditions
            - --object-metrics
            - --listen=:8443
            - --delegate-access
            - --tls-cert-file=/etc/duckwatch/tls/tls.crt
            - --tls-private-key-file=/etc/duckwatch/tls/tls.key
          env:
            # Go collects harder as it nears this. Keep it a little under the limit.
            - {name: GOMEMLIMIT, value: 900MiB}
          ports:
            - {name: https, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service drop this pod before its clients reconnect.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/duckwatch/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: duckwatch-tls, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: duckwatch
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: duckwatch}
