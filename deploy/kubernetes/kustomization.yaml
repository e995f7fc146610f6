# One site's stages and console. Kafka, Redis, Milvus and S3 are yours to provide, and the Secret `crosscam` names them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [stages.yaml, console.yaml, network.yaml]
labels:
  - pairs: {app.kubernetes.io/name: crosscam}
    includeSelectors: true
images:
  - {name: crosscam, newTag: 0.1.0}
configMapGenerator:
  - {name: crosscam-site, files: [site.yaml]}
patches:
  - {path: every-stage.yaml, target: {kind: Deployment}}
  - {path: console-port.yaml, target: {kind: Deployment, name: crosscam-console}}
