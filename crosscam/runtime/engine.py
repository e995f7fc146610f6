"""Runs a graph on the CPU with OpenVINO."""

import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from openvino.preprocess import ColorFormat, PrePostProcessor

from crosscam.errors import ModelError
from crosscam.runtime.catalogue import Pixels

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def compute_pool() -> ThreadPoolExecutor:
    """One thread a core, shared by all networks. Small networks scale better by picture than by layer."""
    return ThreadPoolExecutor(CORES, thread_name_prefix="compute")


@functools.cache
def _core() -> ov.Core:
    return ov.Core()


class _Compiled:
    """Any number of threads may call it. Each call runs alone on one, so its result depends on nothing else."""

    def __init__(self, model: ov.Model) -> None:
        settings = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES, "ENABLE_CPU_PINNING": False}
        self._compiled = _core().compile_model(model, "CPU", settings)
        self._thread = threading.local()

    def _infer(self, inputs: np.ndarray | dict[str, np.ndarray]) -> Any:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        return self._thread.request.infer(inputs)


def _cause(error: RuntimeError) -> str:
    return str(error).strip().rpartition("\n")[2]


class NamedEngine(_Compiled):
    """A graph that does its own preprocessing, with named inputs and outputs."""

    def __init__(self, graph: Path) -> None:
        try:
            model = _core().read_model(graph)
            model.reshape({each.any_name: [1, *list(each.partial_shape)[1:]] for each in model.inputs})
            super().__init__(model)
        except RuntimeError as error:
            raise ModelError(f"{graph} is not a network that can be run: {_cause(error)}") from error

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """One crop's inputs to its outputs, both without a batch axis."""
        outputs = self._infer({name: value[None] for name, value in inputs.items()})
        return {name: value[0] for port, value in outputs.items() for name in port.names}


class Engine(_Compiled):
    """A graph compiled for BGR pictures of one size."""

    def __init__(self, graph: Path, pixels: Pixels, height: int, width: int) -> None:
        try:
            model = _core().read_model(graph)
            model.reshape([1, 3, height, width])
            steps = PrePostProcessor(model)
            steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
            steps.input().tensor().set_color_format(ColorFormat.BGR)
            steps.input().model().set_layout(ov.Layout("NCHW"))
            preprocess = steps.input().preprocess()
            if pixels.channels == "rgb":
                preprocess.convert_color(ColorFormat.RGB)
            preprocess.convert_element_type(ov.Type.f32).mean(list(pixels.mean)).scale(list(pixels.std))
            super().__init__(steps.build())
        except RuntimeError as error:
            cause = _cause(error)
            raise ModelError(f"{graph} is not a network that takes {width}x{height} pictures: {cause}") from error

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """(height, width, 3) uint8 to the graph's first output, without its batch axis."""
        return self.outputs(picture)[0]

    def outputs(self, picture: np.ndarray) -> list[np.ndarray]:
        """The same for all of the graph's outputs."""
        return [output[0] for output in self._infer(picture[None]).to_tuple()]
