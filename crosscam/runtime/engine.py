"""Runs a graph on the CPU with OpenVINO."""

import functools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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


class Engine:
    """A graph compiled for BGR pictures of one size. Any number of threads may call it.

    Each picture runs alone on one thread, so its result never depends on what else is running.
    """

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
            settings = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES, "ENABLE_CPU_PINNING": False}
            self._compiled = _core().compile_model(steps.build(), "CPU", settings)
        except RuntimeError as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise ModelError(f"{graph} is not a network that takes {width}x{height} pictures: {cause}") from error
        self._thread = threading.local()

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """(height, width, 3) uint8 to the graph's first output, without its batch axis."""
        return self.outputs(picture)[0]

    def outputs(self, picture: np.ndarray) -> list[np.ndarray]:
        """The same for all of the graph's outputs."""
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        return [output[0] for output in self._thread.request.infer(picture[None]).to_tuple()]
