"""The model catalogue, and the code that turns a model's published weights into a graph that an engine can run."""

import os
import sys

# OpenVINO sends telemetry as soon as it is imported, unless this module cannot be found.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ULTRALYTICS_SAFE_LOAD="1")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
