# The network policy lets no other pod reach it. `kubectl port-forward` does.
apiVersion: apps/v1
kind: Deployment
metadata: {name: crosscam-console}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: console}
  template:
    metadata:
      labels: {app.kubernetes.io/component: console}
    spec:
      containers:
        - name: crosscam
          args: [serve, --site, /etc/crosscam/site.yaml, --host, 0.0.0.0, --port, "8420"]
          resources:
            requests: {cpu: "250m", memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata: {name: crosscam-console}
spec:
  selector: {app.kubernetes.io/component: console}
  ports:
    - {name: console, port: 8420, targetPort: console}
