"""Trains and evaluates re-identification models. Evaluating needs no torch."""

import crosscam.models  # noqa: F401  Turns OpenVINO's telemetry off before any module here imports it.

TRAINING_PACKAGES = ("onnx", "onnxscript", "safetensors", "timm")
MOST_CROPS = 16_000
"""The most crops to fine-tune on. Their cached features take 1.6 GB."""
