"""Gathers what several threads, and so several cameras, ask of one network into batches."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from crosscam.engines.engine import Row, Run

WAIT_SECONDS = 0.002
"""The longest that a batch waits for more while the GPU could take it."""


@dataclass
class _Batch:
    rows: list[Row] = field(default_factory=list)
    results: Future[list[list[np.ndarray]]] = field(default_factory=Future)


class Batcher:
    """A `Run` with no thread of its own: whoever opens a batch runs it. It fills for as long as all lanes are busy."""

    def __init__(self, run: Run, size: int, lanes: int) -> None:
        self._run, self._size = run, size
        self._lanes, self._changed = threading.Semaphore(lanes), threading.Condition()
        self._open: _Batch | None = None

    def __call__(self, rows: Sequence[Row]) -> list[list[np.ndarray]]:
        parts = (rows[start : start + self._size] for start in range(0, len(rows), self._size))
        return [outputs for part in parts for outputs in self._join(part)]

    def _join(self, rows: Sequence[Row]) -> list[list[np.ndarray]]:
        with self._changed:
            batch = self._open if self._open and len(self._open.rows) + len(rows) <= self._size else _Batch()
            start = len(batch.rows)
            batch.rows += rows
            self._open = batch if len(batch.rows) < self._size else None
            self._changed.notify_all()
        if start == 0:
            try:
                batch.results.set_result(self._lead(batch))
            except BaseException as error:  # Also Ctrl-C, or those who joined would wait for ever.
                self._close(batch, 0)
                batch.results.set_exception(error)
        return batch.results.result()[start : start + len(rows)]

    def _lead(self, batch: _Batch) -> list[list[np.ndarray]]:
        due = time.monotonic() + WAIT_SECONDS
        with self._lanes:
            self._close(batch, due - time.monotonic())
            return self._run(batch.rows)

    def _close(self, batch: _Batch, seconds: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._open is not batch, max(0, seconds)):
                self._open = None
