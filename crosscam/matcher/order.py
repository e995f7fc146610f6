"""Puts the cameras' batches in order of event time, whatever order they arrive in."""

import heapq
import itertools
import math
from collections.abc import Iterator

from crosscam.messages import TrackBatch


class RunOrder:
    """One run's batches. A batch is let through when no camera can still send an earlier one."""

    def __init__(self, cameras: int) -> None:
        self._cameras = cameras
        self._watermarks: dict[str, float] = {}
        self._waiting: list[tuple[float, str, int, TrackBatch]] = []
        self._arrivals = itertools.count()
        self._latest: dict[str, float] = {}

    def add(self, batch: TrackBatch) -> None:
        camera = batch.source.camera
        # A camera's own batches keep their order, even where its clock jumps back.
        time = self._latest[camera] = max(batch.time, self._latest.get(camera, -math.inf))
        self._watermarks[camera] = max(time, batch.watermark, self._watermarks.get(camera, -math.inf))
        heapq.heappush(self._waiting, (time, camera, next(self._arrivals), batch))

    def ready(self) -> Iterator[TrackBatch]:
        if len(self._watermarks) < self._cameras:
            return
        safe = min(self._watermarks.values())
        while self._waiting and self._waiting[0][0] < safe:
            yield heapq.heappop(self._waiting)[-1]

    @property
    def finished(self) -> bool:
        return (
            not self._waiting and len(self._watermarks) == self._cameras and min(self._watermarks.values()) == math.inf
        )
