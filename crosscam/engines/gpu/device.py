"""What all engines on a GPU have in common."""

import itertools
import logging
import math
import threading
from collections.abc import Sequence

import numpy as np
import torch

from crosscam.engines.engine import Device, Job, OpenVino, Row, Run
from crosscam.engines.gpu import gpu_errors
from crosscam.engines.gpu.agreement import disagreement
from crosscam.engines.gpu.batching import Batcher
from crosscam.engines.gpu.runner import LANES, Launch, Runner
from crosscam.errors import ModelError

log = logging.getLogger(__name__)

BATCH_VALUES = 32_000_000
"""Large inputs get smaller batches, to bound the GPU's memory."""


class Gpu(Device):
    """An engine implements `load`."""

    batch = 32
    place = "cuda"
    turn = threading.Lock()
    """Held while a network computes. Nothing else may while torch records a CUDA graph."""

    def load(self, job: Job, samples: Sequence[Row], batch: int) -> Launch:
        raise NotImplementedError

    def compile(self, job: Job) -> Run:
        values = sum(math.prod(each.shape) for each in job.model.inputs)
        batch = min(self.batch, 2 ** int(math.log2(max(1, BATCH_VALUES / values))))
        reference = OpenVino(job.model, INFERENCE_PRECISION_HINT="f32")
        with gpu_errors(job.file):
            samples = [_on_host(row) for row in job.samples()]
            runner = Runner(job.model, self.place, batch, self.turn)
            runner.launch = self.load(job, samples, batch)
            self._check(job, runner, samples, reference(samples))
        batcher, overflowed = Batcher(runner, batch, LANES), threading.Event()

        def run(rows: Sequence[Row]) -> list[list[np.ndarray]]:
            with gpu_errors(job.file):
                results = batcher(rows)
                for index, outputs in enumerate(results):
                    if not all(np.isfinite(each).all() for each in outputs):
                        if not overflowed.is_set():
                            overflowed.set()
                            log.warning("%s overflows half precision on some pictures; those run on the CPU", job.file)
                        results[index] = reference([_on_host(rows[index])])[0]
            return results

        return run

    def _check(self, job: Job, runner: Runner, samples: Sequence[Row], expected: list[list[np.ndarray]]) -> None:
        """In a full batch, one that is partly filled, and the smallest, since each can take other kernels."""
        order = itertools.cycle(range(len(samples)))
        batches = [list(itertools.islice(order, size)) for size in (runner.batch, min(3, runner.batch), 1)]
        found = [outputs for batch in batches for outputs in runner([samples[index] for index in batch])]
        if fault := disagreement(job.task, found, [expected[index] for batch in batches for index in batch]):
            raise ModelError(
                f"{job.file} is not used with {self.description}, since it disagrees with the CPU: {fault}; "
                "try another --device"
            )


def _on_host(row: Row) -> list[np.ndarray]:
    return [each.cpu().numpy() if torch.is_tensor(each) else each for each in row]
