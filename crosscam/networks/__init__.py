"""Torch definitions of the networks. Inference on a CPU never imports this package."""

import crosscam.models  # noqa: F401  Turns OpenVINO's telemetry off before any module here imports it.
