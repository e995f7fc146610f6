"""Runs a graph on a device: the CPU with OpenVINO, or one of `runtime.gpu`'s."""

import functools
import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from openvino.preprocess import ColorFormat, PrePostProcessor

from crosscam.errors import ModelError
from crosscam.models.catalogue import Pixels, Task
from crosscam.models.samples import sample_pictures

log = logging.getLogger(__name__)

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

Row = Sequence[Any]
"""A graph's inputs for one picture, without a batch axis: arrays, or on a GPU also tensors that are there already."""
Run = Callable[[Sequence[Row]], list[list[np.ndarray]]]
"""Gives each row's outputs. Any number of threads may call it."""


@functools.cache
def compute_pool() -> ThreadPoolExecutor:
    """One thread a core, shared by all networks. Small networks scale better by picture than by layer."""
    return ThreadPoolExecutor(CORES, thread_name_prefix="compute")


@functools.cache
def _core() -> ov.Core:
    # No CACHE_DIR: reading that cache changes the process's locale, and two threads leave it changed.
    return ov.Core()


class Job(NamedTuple):
    """A graph to compile, and what it takes to check the result."""

    model: ov.Model
    """For one picture, with its preprocessing."""
    file: Path
    task: Task
    samples: Callable[[], Sequence[Row]]
    pixels: Pixels | None = None


class OpenVino:
    """A `Run`. Each picture runs alone on one thread, so its result depends on nothing else."""

    def __init__(self, model: ov.Model, **settings: str) -> None:
        threads = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES, "ENABLE_CPU_PINNING": False}
        self._compiled = _core().compile_model(model, "CPU", threads | settings)
        self._thread = threading.local()

    def __call__(self, rows: Sequence[Row]) -> list[list[np.ndarray]]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        results = (self._thread.request.infer([each[None] for each in row]) for row in rows)
        return [[output[0] for output in result.to_tuple()] for result in results]


class Device:
    """Where networks run. This one is the CPU."""

    description = "OpenVINO on the CPU"
    batch = 1
    """How many crops are best handed over at once."""
    place: str | None = None
    """torch's name for a GPU."""

    def compile(self, job: Job) -> Run:
        return OpenVino(job.model)

    def announce(self) -> None:
        log.info("Engine: %s", self.description)


CPU = Device()


def _cause(error: RuntimeError) -> str:
    return str(error).strip().rpartition("\n")[2]


class NamedEngine:
    """An embedder's graph that does its own preprocessing, with named inputs and outputs. A GPU needs the samples."""

    def __init__(
        self, graph: Path, device: Device = CPU, samples: Callable[[], Sequence[Mapping[str, Any]]] = list
    ) -> None:
        try:
            model = _core().read_model(graph)
            model.reshape({each.any_name: [1, *list(each.partial_shape)[1:]] for each in model.inputs})
            self._inputs, self._outputs = [each.names for each in model.inputs], [each.names for each in model.outputs]
            self._run = device.compile(Job(model, graph, "embed", lambda: self._rows(samples())))
        except RuntimeError as error:
            raise ModelError(f"{graph} is not a network that can be run: {_cause(error)}") from error

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """One crop's inputs to its outputs, both without a batch axis."""
        return self.many([inputs])[0]

    def many(self, crops: Sequence[Mapping[str, Any]]) -> list[dict[str, np.ndarray]]:
        return [
            {name: value for names, value in zip(self._outputs, outputs, strict=True) for name in names}
            for outputs in self._run(self._rows(crops))
        ]

    def _rows(self, crops: Sequence[Mapping[str, Any]]) -> list[Row]:
        return [[inputs[name] for names in self._inputs for name in names & inputs.keys()] for inputs in crops]


class Engine:
    """A graph compiled for BGR pictures of one size."""

    def __init__(
        self, graph: Path, pixels: Pixels, height: int, width: int, device: Device = CPU, task: Task = "embed"
    ) -> None:
        def samples() -> list[Row]:
            return [[picture] for picture in sample_pictures(height, width, crops=task != "detect")]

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
            self._run = device.compile(Job(steps.build(), graph, task, samples, pixels))
        except RuntimeError as error:
            cause = _cause(error)
            raise ModelError(f"{graph} is not a network that takes {width}x{height} pictures: {cause}") from error

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """(height, width, 3) uint8 to the graph's first output, without its batch axis."""
        return self.many([picture])[0][0]

    def many(self, pictures: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """All of the graph's outputs for each picture."""
        return self._run([[picture] for picture in pictures])
