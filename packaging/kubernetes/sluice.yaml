# One sluice with its database on a volume. It needs the secret sluice-tokens: see docs/containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluice-policies
data:
  policies.toml: |
    [limits.usage.per-agent]
    kind = "window"
    per = ["agent"]
    cap = 1000
    window = "1m"

    [limits.login.per-user]
    kind = "ring"
    per = ["user"]
    cap = 5
    window = "10m"
---
apiVersion: v1
kind: Service
metadata:
  name: sluice
spec:
  selector:
    app.kubernetes.io/name: sluice
  ports:
    - name: http
      port: 7070
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice
spec:
  # A second replica would have a database of its own, and so double every limit.
  replicas: 1
  serviceName: sluice
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sluice
    spec:
      automountServiceAccountToken: false
      # They would add variables named SLUICE_*, which is how sluice is configured.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sluice
          image: sluice:local
          args: [serve, --json, --caller-token-file, /etc/sluice-tokens/callers]
          ports:
            - name: http
              containerPort: 7070
          # Mount whole folders: with subPath, the files would never be updated.
          volumeMounts:
            - {name: data, mountPath: /var/lib/sluice}
            - {name: policies, mountPath: /etc/sluice, readOnly: true}
            - {name: tokens, mountPath: /etc/sluice-tokens, readOnly: true}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
          # Not /healthz, which fails on a full disk: sluice recovers from that without a restart.
          livenessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: policies
          configMap:
            name: sluice-policies
        - name: tokens
          secret:
            secretName: sluice-tokens
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
