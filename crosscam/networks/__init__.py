"""Torch definitions of the networks. Nothing on the running path imports this package on a CPU."""

import crosscam.models  # noqa: F401  Turns OpenVINO's telemetry off before any module here imports it.
