"""Puts the cameras' batches in order of event time, whatever order they arrive in."""

import heapq
import itertools
import math
from collections.abc import Iterator

from crosscam.messages import TrackBatch, Watermark
from crosscam.store.records import RunState


class RunOrder:
    """Holds one run's batches, and lets each through when no camera can still send an earlier one."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self._cameras = state.cameras
        self._watermarks = {camera: watermark for camera, (_, watermark) in state.applied.items()}
        # A heap with an entry for each camera. An entry may lag behind its camera until it reaches the top.
        self._slowest = sorted((watermark, camera) for camera, watermark in self._watermarks.items())
        self._waiting: list[tuple[float, str, int, TrackBatch | Watermark]] = []
        self._arrivals = itertools.count()
        self._latest = {camera: time for camera, (time, _) in state.applied.items()}

    def add(self, message: TrackBatch | Watermark) -> None:
        camera = message.source.camera
        own_time = message.time if isinstance(message, TrackBatch) else -math.inf
        # A camera's own messages keep their order, even where its clock jumps back.
        time = self._latest[camera] = max(own_time, self._latest.get(camera, -math.inf))
        if camera not in self._watermarks:
            heapq.heappush(self._slowest, (-math.inf, camera))
        self._watermarks[camera] = max(time, message.watermark, self._watermarks.get(camera, -math.inf))
        heapq.heappush(self._waiting, (time, camera, next(self._arrivals), message))
        self.state.received[camera] = max(message.sequence, self.state.received.get(camera, 0))

    def ready(self) -> Iterator[TrackBatch]:
        """Yields the batches whose turn has come."""
        safe = self._lowest_watermark()
        while self._waiting and self._waiting[0][0] < safe:
            time, camera, _, message = self._waiting[0]
            if isinstance(message, TrackBatch):
                yield message
            # Only now, because the caller may commit before it has applied the batch.
            heapq.heappop(self._waiting)
            _, before = self.state.applied.get(camera, (time, time))
            self.state.applied[camera] = (time, max(time, message.watermark, before))

    def _lowest_watermark(self) -> float:
        """The time before which no camera can still send a batch. Watermarks only rise, so the heap's top has it."""
        if not self._slowest or len(self._watermarks) < self._cameras:
            return -math.inf
        while True:
            noted, camera = self._slowest[0]
            if noted == self._watermarks[camera]:
                return noted
            heapq.heapreplace(self._slowest, (self._watermarks[camera], camera))

    @property
    def has_sender(self) -> bool:
        """Whether its messages have sequence numbers, and so a sender that reads their acknowledgements."""
        return any(self.state.received.values())

    @property
    def waiting(self) -> list[TrackBatch | Watermark]:
        return [message for *_, message in self._waiting]

    @property
    def finished(self) -> bool:
        return not self._waiting and len(self._watermarks) == self._cameras and self._lowest_watermark() == math.inf
