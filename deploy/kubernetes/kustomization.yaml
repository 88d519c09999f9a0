apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, scaling.yaml]
images:
  - {name: dfutag, newTag: 0.1.0}  # add newName: your registry's path
configMapGenerator:
  - name: dfutag
    literals:
      - DFUTAG_BOOTSTRAP_SERVERS=kafka:9092
      - DFUTAG_PARTITIONS=12
      - DFUTAG_REPLICATION_FACTOR=3
