"""Gathers calls from all threads into batches, and copies those to the GPU and back through pinned buffers."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openvino as ov
import torch
from torch import Tensor

from crosscam.engines.engine import Inference, InputRow

BUFFER_SETS = 2
"""There are two, so that one batch is copied while another is computed."""
WAIT_SECONDS = 0.002
"""The longest that a batch waits for more rows while the GPU is free."""

Launch = Callable[[Sequence[Tensor], Sequence[Tensor]], None]
"""Queues a network on the current stream, from a batch of inputs into its outputs. It takes one batch at a time."""


def buffers(model: ov.Model, batch: int, **where: Any) -> tuple[list[Tensor], list[Tensor]]:
    """Allocates a batch of the model's inputs and outputs. Input pictures are uint8, and all else is float32."""

    def zeros(port: ov.Output, as_bytes: bool = False) -> Tensor:
        return torch.zeros(batch, *list(port.shape)[1:], dtype=torch.uint8 if as_bytes else torch.float32, **where)

    return [zeros(each, each.element_type == ov.Type.u8) for each in model.inputs], list(map(zeros, model.outputs))


class _BufferSet:
    def __init__(self, model: ov.Model, place: str, batch: int) -> None:
        self.stream = torch.cuda.Stream()
        self.inputs, self.outputs = buffers(model, batch, device=place)
        self.pinned_inputs, self.pinned_outputs = buffers(model, batch, pin_memory=place != "cpu")

    def upload(self, rows: Sequence[InputRow]) -> list[Tensor]:
        inputs = [each[: len(rows)] for each in self.inputs]
        for column, pinned, target in zip(zip(*rows, strict=True), self.pinned_inputs, inputs, strict=True):
            if torch.is_tensor(column[0]):
                torch.stack(column, out=target)
            else:
                np.stack(column, out=pinned[: len(rows)].numpy())
                target.copy_(pinned[: len(rows)], non_blocking=True)
        return inputs

    def download(self, count: int) -> list[list[np.ndarray]]:
        for pinned, output in zip(self.pinned_outputs, self.outputs, strict=True):
            pinned[:count].copy_(output[:count], non_blocking=True)
        self.stream.synchronize()
        columns = [each[:count].numpy().copy() for each in self.pinned_outputs]
        return [list(outputs) for outputs in zip(*columns, strict=True)]


class Runner:
    """Runs up to `batch` rows. Set `launch` after construction, since allocating the buffers is what starts CUDA."""

    launch: Launch

    def __init__(self, model: ov.Model, place: str, batch: int, compute_lock: threading.Lock) -> None:
        self.batch, self._compute_lock = batch, compute_lock
        self._free: queue.SimpleQueue[_BufferSet] = queue.SimpleQueue()
        for _ in range(BUFFER_SETS):
            self._free.put(_BufferSet(model, place, batch))

    def __call__(self, rows: Sequence[InputRow]) -> list[list[np.ndarray]]:
        taken = self._free.get()
        try:
            # The default stream, which all threads share, made the buffers and any inputs that are tensors.
            taken.stream.wait_stream(torch.cuda.default_stream())
            with torch.cuda.stream(taken.stream):
                inputs = taken.upload(rows)
                with self._compute_lock:
                    self.launch(inputs, [each[: len(rows)] for each in taken.outputs])
                    taken.stream.synchronize()
                return taken.download(len(rows))
        finally:
            self._free.put(taken)


@dataclass
class _PendingBatch:
    rows: list[InputRow] = field(default_factory=list)
    results: Future[list[list[np.ndarray]]] = field(default_factory=Future)


class Batcher:
    """Merges concurrent calls into batches. The thread that opens a batch runs it, once a set of buffers is free."""

    def __init__(self, run: Inference, size: int, buffer_sets: int) -> None:
        self._run, self._size = run, size
        self._free, self._changed = threading.Semaphore(buffer_sets), threading.Condition()
        self._open: _PendingBatch | None = None

    def __call__(self, rows: Sequence[InputRow]) -> list[list[np.ndarray]]:
        parts = (rows[start : start + self._size] for start in range(0, len(rows), self._size))
        return [outputs for part in parts for outputs in self._join(part)]

    def _join(self, rows: Sequence[InputRow]) -> list[list[np.ndarray]]:
        with self._changed:
            batch = self._open if self._open and len(self._open.rows) + len(rows) <= self._size else _PendingBatch()
            start = len(batch.rows)
            batch.rows += rows
            self._open = batch if len(batch.rows) < self._size else None
            self._changed.notify_all()
        if start == 0:
            try:
                batch.results.set_result(self._lead(batch))
            except BaseException as error:  # This includes Ctrl-C, or the other callers would wait for ever.
                self._close(batch, 0)
                batch.results.set_exception(error)
        return batch.results.result()[start : start + len(rows)]

    def _lead(self, batch: _PendingBatch) -> list[list[np.ndarray]]:
        due = time.monotonic() + WAIT_SECONDS
        with self._free:
            self._close(batch, due - time.monotonic())
            return self._run(batch.rows)

    def _close(self, batch: _PendingBatch, seconds: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._open is not batch, max(0, seconds)):
                self._open = None
