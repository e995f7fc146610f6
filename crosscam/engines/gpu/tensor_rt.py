"""TensorRT's engines: built, cached and run. `library` is `tensorrt`, version 10 or later, or `tensorrt_rtx`."""

import functools
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from crosscam.engines.engine import Job, Row
from crosscam.engines.gpu.device import Gpu
from crosscam.engines.gpu.half import half_onnx, port_names
from crosscam.engines.gpu.runner import Launch
from crosscam.models.catalogue import sha256_of
from crosscam.models.weights import cache_folder, locked

log = logging.getLogger(__name__)

PLAN_VERSION = 1
"""Raise it when the same graph would give another engine."""
DIGEST_BYTES = 32


def _is_rtx(library: Any) -> bool:
    return library.__name__ == "tensorrt_rtx"


def _rtx_target(library: Any, capability: tuple[int, int]) -> Any:
    return getattr(library.ComputeCapability, "SM{}{}".format(*capability), None)


def supports(library: Any, capability: tuple[int, int]) -> bool:
    """Whether this TensorRT can serve a GPU of this compute capability."""
    if _is_rtx(library):
        return _rtx_target(library, capability) is not None
    return int(library.__version__.partition(".")[0]) >= 10 and capability >= (7, 5)


@functools.cache
def _logger(library: Any) -> Any:
    """TensorRT keeps the first logger for as long as the process lives. It writes errors to standard error."""
    return library.Logger(library.Logger.ERROR)


def _need(result: Any, action: str) -> Any:
    """TensorRT reports a failure by logging it and returning None or False."""
    if result is None or result is False:
        raise RuntimeError(f"TensorRT could not {action}; --device torch does without it")
    return result


def build_plan(library: Any, onnx: bytes, batch: int, capability: tuple[int, int]) -> bytes:
    """An engine for batches from 1 to `batch`. TensorRT-RTX needs no GPU for this."""
    builder = library.Builder(_logger(library))
    # Version 10 needs the flag. Later ones know no other way, and have deprecated it.
    strongly_typed = getattr(library.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if strongly_typed is None else 1 << int(strongly_typed))
    parser = library.OnnxParser(network, _logger(library))
    if not parser.parse(onnx):
        _need(False, f"read the graph ({parser.get_error(0).desc() if parser.num_errors else 'no reason given'})")
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    for each in map(network.get_input, range(network.num_inputs)):
        profile.set_shape(each.name, *((size, *tuple(each.shape)[1:]) for size in (1, batch, batch)))
    _need(config.add_optimization_profile(profile) >= 0, "take the batch sizes")
    if _is_rtx(library):  # By default it builds for Ampere and later only.
        config.num_compute_capabilities = 1
        _need(config.set_compute_capability(_rtx_target(library, capability), 0), "build for this GPU")
    return bytes(_need(builder.build_serialized_network(network, config), "build the engine"))


class TensorRtGpu(Gpu):
    def __init__(self, library: Any, model: str, capability: tuple[int, int]) -> None:
        self._library, self._capability = library, capability
        self.description = f"TensorRT{'-RTX' if _is_rtx(library) else ''} {library.__version__} on the {model}"

    def plan_path(self, job: Job, batch: int) -> Path:
        files = [sha256_of(each) for each in (job.file, job.file.with_suffix(".bin")) if each.is_file()]
        shapes = [list(each.shape) for each in job.model.inputs]
        facts = (PLAN_VERSION, files, job.pixels, shapes, batch, self.description, self._capability)
        return cache_folder("engines") / "tensorrt" / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}.plan"

    def load(self, job: Job, samples: Sequence[Row], batch: int) -> Launch:
        path = self.plan_path(job, batch)
        if not (plan := _read_plan(path)):
            with locked(path):
                if not (plan := _read_plan(path)):
                    why = "the cached one is damaged" if path.exists() else "this happens once, and can take minutes"
                    log.info("Building the TensorRT engine for %s; %s", job.file, why)
                    plan = build_plan(self._library, half_onnx(job.model, samples), batch, self._capability)
                    path.write_bytes(hashlib.sha256(plan).digest() + plan)
        return _Context(self._library, plan, *port_names(job.model))


def _read_plan(path: Path) -> bytes | None:
    """None unless it is whole, since TensorRT may crash on a damaged one."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, plan = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
    return plan if hashlib.sha256(plan).digest() == digest else None


class _Context:
    def __init__(self, library: Any, plan: bytes, inputs: list[str], outputs: list[str]) -> None:
        # Each must outlive what it made.
        self._runtime = library.Runtime(_logger(library))
        self._engine = _need(self._runtime.deserialize_cuda_engine(plan), "load the engine")
        self._context = _need(self._engine.create_execution_context(), "start the engine")
        self._inputs, self._outputs = inputs, outputs

    def __call__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        for name, tensor in zip(self._inputs, inputs, strict=True):
            _need(self._context.set_input_shape(name, tuple(tensor.shape)), "take the batch")
        # Each starts a block of torch's, so it has the alignment of 256 bytes that TensorRT asks for.
        for name, tensor in zip(self._inputs + self._outputs, [*inputs, *outputs], strict=True):
            _need(self._context.set_tensor_address(name, tensor.data_ptr()), "take a buffer")
        _need(self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream), "run the engine")
