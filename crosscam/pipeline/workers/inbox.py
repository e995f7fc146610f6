"""How a stage's worker reads its messages, and what becomes of one that it cannot use."""

import logging
import time
from collections.abc import Iterator

from crosscam.bus.protocol import Consumer, Delivery, Offsets, Producer
from crosscam.bus.topics import Topics
from crosscam.errors import BusError, CrosscamError, InputError, ModelError, StoreError, first_line
from crosscam.messages import GapError, TrackBatch, VideoChunk, Watermark
from crosscam.pipeline.supervisor import Worker
from crosscam.store.history import History
from crosscam.store.runs import ActiveRuns

log = logging.getLogger(__name__)

READ_SECONDS = 0.1
COMMIT_SECONDS = 2.0
"""How often offsets are committed. After a restart up to so much is read again, which changes no result."""
DRAIN_SECONDS = 6.0

WORKER_FAILURES = (StoreError, BusError, ModelError)
"""Errors that are no message's fault. They go to the supervisor."""


class Inbox:
    """A worker's consumer. `output` is the producer to which it sends what it makes of the messages."""

    def __init__(
        self, worker: Worker, topics: Topics, consumer: Consumer, history: History, output: Producer | None = None
    ) -> None:
        self.consumer, self.runs = consumer, ActiveRuns(history)
        self._worker, self._shared, self._output = worker, topics.shared, output
        self._committed = time.monotonic()

    def rounds(self, most: int) -> Iterator[list[Delivery]]:
        """Yields up to `most` messages at a time, or none after a short wait, until the worker is to stop.

        Nobody else would read a run's private topics, so there it first takes what is left, for up to DRAIN_SECONDS.
        """
        while self._worker.heartbeat("running" if self.consumer.generation else "joining its group"):
            yield self._read(most)
        deadline = time.monotonic() + DRAIN_SECONDS
        while not self._shared and time.monotonic() < deadline and self.consumer.lag():
            self._worker.heartbeat()
            yield self._read(most)

    def _read(self, most: int) -> list[Delivery]:
        if self._output:
            self._output.check()
            if not self._output.has_room(READ_SECONDS):
                return []
        return [each for each in self.consumer.read(most, READ_SECONDS) if self.is_wanted(each)]

    def is_wanted(self, delivery: Delivery) -> bool:
        """False for a recording's message whose run has ended."""
        return delivery.message.source.kind == "live" or delivery.message.run.id in self.runs

    @property
    def commit_is_due(self) -> bool:
        return time.monotonic() - self._committed >= COMMIT_SECONDS

    def commit(self, offsets: Offsets) -> None:
        """Commits the offsets, once the bus holds all that was made of the messages before them."""
        if self._output:
            self._output.flush()
        self.consumer.commit(offsets)
        self._committed = time.monotonic()

    def set_aside(self, delivery: Delivery, error: Exception) -> None:
        """Deals with a message that its stage failed on. A live camera goes on without it.

        A recording must lose nothing, so its run ends. The sender then fills a gap, and reports any other failure.
        """
        run, source = delivery.message.run.id, delivery.message.source
        log.debug("A message of %s failed", source.location, exc_info=error)
        if isinstance(error, GapError):
            return self.runs.end(run)
        if source.kind == "live" or self._shared:
            self.consumer.reject(delivery, error)
        if source.kind != "live":
            unexpected = CrosscamError(f"{source.location}: unexpected {type(error).__name__}: {first_line(error)}")
            self.runs.end(run, error if isinstance(error, CrosscamError) else unexpected)


def past_detect(delivery: Delivery) -> TrackBatch | Watermark:
    """The message of a delivery from a topic after detect, where video has no place."""
    if isinstance(delivery.message, VideoChunk):
        raise InputError("it is video, where tracks are expected")
    return delivery.message
