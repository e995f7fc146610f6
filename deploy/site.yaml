# The site of the Compose stack. Passwords come from .env.
name: default
timezone: UTC
retention: 72h

cameras:
#  gate:
#    source: rtsp://viewer:${GATE_PASSWORD}@gate.example/stream

kafka:
  servers: kafka:9092
  sasl: PLAIN
  username: crosscam
  password: ${KAFKA_PASSWORD}
stores:
  redis: redis://:${REDIS_PASSWORD}@redis:6379
  milvus: http://root:${MILVUS_PASSWORD}@milvus:19530
metrics_token: ${METRICS_TOKEN}
