# Adapts the model to the site. Add this file to `resources` in kustomization.yaml to use it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: crosscam-trainer}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: trainer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: trainer}
    spec:
      containers:
        - name: crosscam
          args: [trainer, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400"]
          resources:
            requests: {cpu: "2", memory: 4Gi}
