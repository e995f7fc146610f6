"""The GPU engine that needs only torch. It runs a graph in half precision, and replays it as CUDA graphs."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from crosscam.engines.engine import GraphSpec, InputRow
from crosscam.engines.gpu.device import Gpu
from crosscam.engines.gpu.half import half_module
from crosscam.engines.gpu.runner import Launch, buffers
from crosscam.engines.graph_module import GraphModule

WARM_UPS = 2


class TorchGpu(Gpu):
    def __init__(self, model: str) -> None:
        self.description = f"torch {torch.__version__} with CUDA graphs on the {model}"

    def load(self, spec: GraphSpec, samples: Sequence[InputRow], batch: int) -> Launch:
        module = half_module(spec.model, samples).to(self.place)
        inputs, outputs = buffers(spec.model, batch, device=self.place)
        with self.compute_lock:
            return _CudaGraphs(module, inputs, outputs)


@functools.cache
def _recording_stream() -> torch.cuda.Stream:
    # torch hands out the streams of one priority in rotation, and nothing else may be queued on this one.
    return torch.cuda.Stream(priority=-1)


class _CudaGraphs:
    """Replays a module. A CUDA graph has a fixed shape, so there is one per power-of-two batch, on shared buffers."""

    def __init__(self, module: GraphModule, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        self._module, self._inputs, self._outputs = module, inputs, outputs
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        stream, pool = _recording_stream(), torch.cuda.graph_pool_handle()
        stream.wait_stream(torch.cuda.default_stream())
        # The graphs share a memory pool, which is safe since they never run at once and keep nothing in it.
        for power in reversed(range(len(inputs[0]).bit_length())):
            with torch.cuda.stream(stream):
                for _ in range(WARM_UPS):  # cuDNN and cuBLAS set themselves up, which cannot be recorded.
                    self._compute(2**power)
            graph = self._graphs[2**power] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                self._compute(2**power)

    def _compute(self, count: int) -> None:
        made = self._module(*(each[:count] for each in self._inputs))
        for own, output in zip(self._outputs, made, strict=True):
            own[:count].copy_(output)

    def __call__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        count = len(inputs[0])
        for own, given in zip(self._inputs, inputs, strict=True):
            own[:count].copy_(given)
        self._graphs[min(size for size in self._graphs if size >= count)].replay()
        for own, wanted in zip(self._outputs, outputs, strict=True):
            wanted.copy_(own[:count])
