# Needs KEDA. Without it, remove this file from kustomization.yaml and set the Deployment's replicas.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: dfutag
spec:
  scaleTargetRef: {name: dfutag}
  minReplicaCount: 2
  maxReplicaCount: 12  # the partition count; more would stand idle
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600}  # every change moves state
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        # Only this Deployment's workers: give a second group another job, or add a namespace here.
        query: sum(dfutag_consumer_lag{job="dfutag"})
        ignoreNullValues: "false"  # no answer is an error, not a lag of zero
        threshold: "50000"
