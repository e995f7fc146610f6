# Runs the networks on an NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml up -d --build
x-gpu: &gpu
  image: crosscam:0.1.0-gpu
  healthcheck: {start_period: 20m}  # The first start builds the engines.
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

services:
  detect:
    <<: *gpu
    command: [detect, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400", --device, cuda]
    build: {context: .., dockerfile: deploy/Dockerfile.gpu}
    pull_policy: build
  reid-worker:
    <<: *gpu
    command: [reid-worker, --site, /etc/crosscam/site.yaml, --listen, "0.0.0.0:9400", --device, cuda]
