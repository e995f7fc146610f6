"""Picks the engine for the GPU at hand."""

import importlib
import importlib.util
from types import ModuleType

import torch

from crosscam.engines.gpu import gpu_errors
from crosscam.engines.gpu.cuda_graphs import TorchGpu
from crosscam.engines.gpu.device import Gpu
from crosscam.engines.gpu.tensor_rt import TensorRtGpu, supports
from crosscam.errors import InputError
from crosscam.extras import install_command, require


def open_gpu(name: str) -> Gpu:
    """`cuda` is `tensorrt` where a TensorRT for this GPU is installed, and otherwise `torch`."""
    if not torch.cuda.is_available():
        why = "CUDA finds no GPU" if torch.version.cuda else "this build of torch has no CUDA"
        raise InputError(f"device {name}: {why}; --device cpu runs without one")
    with gpu_errors(f"device {name}"):
        model, capability = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    if name != "torch" and (library := _tensorrt_for(capability)):
        require("gpu", "onnx")
        return TensorRtGpu(library, model, capability)
    if name == "tensorrt":
        raise InputError(
            f"device tensorrt: no TensorRT for the {model} is installed: {install_command('gpu')} serves RTX cards, "
            "and pip install tensorrt the others"
        )
    return TorchGpu(model)


def _tensorrt_for(capability: tuple[int, int]) -> ModuleType | None:
    for package in filter(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx")):
        with gpu_errors(package):
            library = importlib.import_module(package)
        if supports(library, capability):
            return library
    return None
