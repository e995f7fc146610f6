apiVersion: apps/v1
kind: Deployment
metadata: {name: crosscam-ingest}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ingest}
    spec:
      containers:
        - name: crosscam
          args: [ingest, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400"]
          resources:
            requests: {cpu: "250m", memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crosscam-detect}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: detect}
  template:
    metadata:
      labels: {app.kubernetes.io/component: detect}
    spec:
      containers:
        - name: crosscam
          args: [detect, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400"]
          resources:
            requests: {cpu: "2", memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crosscam-reid-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: reid-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: reid-worker}
    spec:
      containers:
        - name: crosscam
          args: [reid-worker, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400"]
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crosscam-matcher}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: matcher}
  template:
    metadata:
      labels: {app.kubernetes.io/component: matcher}
    spec:
      affinity:  # The second stands by, so it belongs on another node.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/component: matcher}
      containers:
        - name: crosscam
          args: [matcher, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400"]
          resources:
            requests: {cpu: "500m", memory: 1Gi}
