"""What a run reports: its progress on the way, and its summary at the end."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from crosscam.ingest import plan
from crosscam.ingest.cameras import LiveCamera
from crosscam.messages import SITE_TIMELINE, TrackBatch
from crosscam.store.history import History

REPORTED_STEP = 0.001
"""Progress is reported when it has grown by this share, since a large run has many thousands of batches a second."""


@dataclass(frozen=True)
class Summary:
    store: str
    cameras: list[str]
    sources: int
    already_stored: int
    """Sources that an earlier run had finished."""
    undated: list[str]
    """Cameras whose files have no start time, and so were taken to begin together."""
    frames: int
    """Frames, or crops from a crops.csv, that this run read."""
    tracks: int
    identities: int
    """Like `tracks`, in the whole store."""
    model: str
    startup_seconds: float
    seconds: float
    """From the first frame to durable results."""
    frames_per_second: float


class Meter:
    """Times a run. Its progress is the share of the recordings' seconds that has reached the matcher."""

    def __init__(self, report: Callable[[float], None] | None) -> None:
        self._frames, self._report = 0, report
        self._created = time.perf_counter()

    def begin(self, cameras: list[list[plan.PlannedRecording]]) -> None:
        self._cameras = [own[0].source.camera for own in cameras]
        self._jobs = [job for own in cameras for job in own]
        self._lengths = {job.source.id: job.recording.seconds + 1e-3 for job in self._jobs if not job.done}
        self._reached = dict.fromkeys(self._lengths, 0.0)
        self._done, self._reported, self._total = 0.0, -1.0, sum(self._lengths.values())
        self._began = time.perf_counter()

    def begin_live(self, cameras: list[LiveCamera]) -> None:
        self.begin([])
        self._cameras = [camera.name for camera in cameras]

    def end(self) -> None:
        self._seconds = time.perf_counter() - self._began

    def summary(self, store: str | os.PathLike[str], history: History) -> Summary:
        sources = [job.source for job in self._jobs]
        return Summary(
            store=os.fspath(store),
            cameras=self._cameras,
            sources=len(sources) or len(self._cameras),
            already_stored=sum(job.done for job in self._jobs),
            undated=sorted(
                {each.camera for each in sources if each.timeline != SITE_TIMELINE and each.kind != "crops"}
            ),
            frames=self._frames,
            tracks=history.count_tracks(),
            identities=history.count_identities(),
            model=history.fact("model_reference") or "",
            startup_seconds=round(self._began - self._created, 2),
            seconds=round(self._seconds, 2),
            frames_per_second=round(self._frames / self._seconds, 1),
        )

    def count(self, batch: TrackBatch) -> None:
        self._frames += batch.frames
        source = batch.source
        if source.kind == "live":
            return
        length = self._lengths[source.id]
        reached = length if batch.last else min(length, batch.time - source.start)
        self._done += reached - self._reached[source.id]
        self._reached[source.id] = reached
        share = min(1.0, self._done / self._total)
        if self._report and (batch.last or share - self._reported >= REPORTED_STEP):
            self._reported = share
            self._report(share)
