"""Carries batches to the GPU and back, through pinned buffers and on streams of their own."""

import queue
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import openvino as ov
import torch
from torch import Tensor

from crosscam.engines.engine import Row

LANES = 2
"""So that one batch is copied while another is computed."""

Launch = Callable[[Sequence[Tensor], Sequence[Tensor]], None]
"""Queues a network on the current stream, from a batch of inputs into its outputs. It takes one batch at a time."""


def input_buffers(model: ov.Model, batch: int, **where: Any) -> list[Tensor]:
    """Pictures travel as bytes."""
    kinds = (torch.uint8 if each.element_type == ov.Type.u8 else torch.float32 for each in model.inputs)
    return [_buffer(each, batch, kind, **where) for each, kind in zip(model.inputs, kinds, strict=True)]


def output_buffers(model: ov.Model, batch: int, **where: Any) -> list[Tensor]:
    return [_buffer(each, batch, torch.float32, **where) for each in model.outputs]


def _buffer(port: ov.Output, batch: int, kind: torch.dtype, **where: Any) -> Tensor:
    return torch.zeros(batch, *list(port.shape)[1:], dtype=kind, **where)


class _Lane:
    def __init__(self, model: ov.Model, place: str, batch: int) -> None:
        self.stream = torch.cuda.Stream()
        self.inputs, self.outputs = (make(model, batch, device=place) for make in (input_buffers, output_buffers))
        self.pinned_inputs, self.pinned_outputs = (
            make(model, batch, pin_memory=place != "cpu") for make in (input_buffers, output_buffers)
        )

    def upload(self, rows: Sequence[Row]) -> list[Tensor]:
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
    """A `Run` for at most `batch` rows. Its buffers come first, since they start CUDA for whatever makes `launch`."""

    launch: Launch

    def __init__(self, model: ov.Model, place: str, batch: int, turn: AbstractContextManager[Any]) -> None:
        self.batch, self._turn = batch, turn
        self._lanes: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        for _ in range(LANES):
            self._lanes.put(_Lane(model, place, batch))

    def __call__(self, rows: Sequence[Row]) -> list[list[np.ndarray]]:
        lane = self._lanes.get()
        try:
            # The default stream, which all threads share, made the buffers and any inputs that are tensors.
            lane.stream.wait_stream(torch.cuda.default_stream())
            with torch.cuda.stream(lane.stream):
                inputs = lane.upload(rows)
                with self._turn:
                    self.launch(inputs, [each[: len(rows)] for each in lane.outputs])
                    lane.stream.synchronize()
                return lane.download(len(rows))
        finally:
            self._lanes.put(lane)
