"""Inference engines, which run a model's graph on a device: OpenVINO on the CPU, and CUDA or TensorRT on a GPU."""

from typing import Literal

import crosscam.models  # noqa: F401  Turns OpenVINO's telemetry off before any module here imports it.

DeviceName = Literal["cpu", "cuda", "tensorrt", "torch"]
