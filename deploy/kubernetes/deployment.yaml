apiVersion: apps/v1
kind: Deployment
metadata:
  name: dfutag
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: dfutag}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dfutag}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named dfutag-http would otherwise set DFUTAG_HTTP_PORT
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: dfutag
          envFrom:
            - configMapRef: {name: dfutag}
            - secretRef: {name: dfutag, optional: true}  # DFUTAG_SASL_PASSWORD and the like
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}  # room for a million threads and the largest mail
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dfutag
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: dfutag}
