# The site of the Kubernetes manifests. Every ${NAME} comes from the Secret `crosscam`.
name: default
timezone: UTC
retention: 72h

cameras:
#  gate:
#    source: rtsp://viewer:${GATE_PASSWORD}@gate.example/stream

kafka:
  servers: ${KAFKA_SERVERS}
  tls: true
  username: ${KAFKA_USERNAME}
  password: ${KAFKA_PASSWORD}
stores:
  redis: ${REDIS_ADDRESS}
  milvus: ${MILVUS_ADDRESS}
  s3: ${S3_ADDRESS}
metrics_token: ${METRICS_TOKEN}
