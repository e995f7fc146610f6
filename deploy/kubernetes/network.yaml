# Gives Prometheus the pods' addresses. It has no address of its own.
apiVersion: v1
kind: Service
metadata: {name: crosscam-monitoring}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - {name: monitoring, port: 9400, targetPort: monitoring}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: crosscam}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: crosscam}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - {port: 9400}
