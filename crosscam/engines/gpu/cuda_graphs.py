"""The engine that needs only torch: half precision, replayed as CUDA graphs."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from crosscam.engines.engine import Job, Row
from crosscam.engines.gpu.device import Gpu
from crosscam.engines.gpu.half import half_module, single_outputs
from crosscam.engines.gpu.runner import Launch, input_buffers, output_buffers
from crosscam.engines.graph_module import GraphModule

WARM_UPS = 2


class TorchGpu(Gpu):
    def __init__(self, model: str) -> None:
        self.description = f"torch {torch.__version__} with CUDA graphs on the {model}"

    def load(self, job: Job, samples: Sequence[Row], batch: int) -> Launch:
        module = half_module(job.model, samples).to(self.place)
        inputs, outputs = (make(job.model, batch, device=self.place) for make in (input_buffers, output_buffers))
        with self.turn:
            return _Replay(module, inputs, outputs)


@functools.cache
def _recording_stream() -> torch.cuda.Stream:
    # torch hands out the streams of one priority in rotation, and nothing else may be queued on this one.
    return torch.cuda.Stream(priority=-1)


class _Replay:
    """A CUDA graph has one shape and fixed addresses, so there is one for each power of two, over the same buffers."""

    def __init__(self, module: GraphModule, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        self._module, self._inputs, self._outputs = module, inputs, outputs
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}
        stream, pool = _recording_stream(), torch.cuda.graph_pool_handle()
        stream.wait_stream(torch.cuda.default_stream())
        # They share their memory, which is safe since they never overlap and keep nothing in it. Largest first.
        for power in reversed(range(len(inputs[0]).bit_length())):
            with torch.cuda.stream(stream):
                for _ in range(WARM_UPS):  # cuDNN and cuBLAS set themselves up, which cannot be recorded.
                    self._compute(2**power)
            graph = self._graphs[2**power] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                self._compute(2**power)

    def _compute(self, count: int) -> None:
        made = single_outputs(self._module, *(each[:count] for each in self._inputs))
        for own, output in zip(self._outputs, made, strict=True):
            own[:count].copy_(output)

    def __call__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        count = len(inputs[0])
        for own, given in zip(self._inputs, inputs, strict=True):
            own[:count].copy_(given)
        self._graphs[min(size for size in self._graphs if size >= count)].replay()
        for own, wanted in zip(self._outputs, outputs, strict=True):
            wanted.copy_(own[:count])
