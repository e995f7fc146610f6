"""Trains and evaluates re-identification models. Evaluating needs no torch."""

TRAINING_PACKAGES = ("onnx", "onnxscript", "safetensors", "timm")
MOST_CROPS = 16_000
"""To fine-tune on. Their features take 1.6 GB."""
