"""`crosscam.run`: from sources to a store that holds their history."""

import os
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from threadpoolctl import threadpool_limits

from crosscam.config import Site, camera_name, load_site
from crosscam.errors import InputError
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.matcher.reindex import adopt_model
from crosscam.matcher.stage import MatcherStage
from crosscam.messages import SITE_TIMELINE, Run, TrackBatch
from crosscam.pipeline import run_embedded
from crosscam.runtime.catalogue import DEFAULT_EMBEDDER, embedder_card
from crosscam.runtime.detector import Detector
from crosscam.runtime.embedder import Embedder
from crosscam.store import DEFAULT_STORE
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.writer import Writer

Start = str | float | datetime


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


def run(
    sources: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    store: str | os.PathLike[str] = DEFAULT_STORE,
    *,
    site: str | os.PathLike[str] | None = None,
    start: Start | Mapping[str | None, Start] | None = None,
    reid: str | os.PathLike[str] | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Summary:
    """Finds and links the people in recordings, and adds them to a store. Running it again duplicates nothing.

    `start` is one time for all cameras, or one for each by name. `on_progress` gets the share done, from 0 to 1.
    """
    began = time.perf_counter()
    settings = load_site(Path(site)) if site else Site()
    named = [sources] if isinstance(sources, str | os.PathLike) else sources
    placed = plan.place(discover([os.fspath(source) for source in named], settings), settings, _starts(start))
    card = embedder_card(os.fspath(reid)) if reid else None
    with (
        store_errors(),
        SiteStore(Path(store), settings) as opened,
        Writer(opened.history) as writer,
        threadpool_limits(1),
    ):
        history = opened.history
        cameras = plan.resume(placed, history.progress)
        jobs = [job for own in cameras for job in own]
        pending = [own for own in ([job for job in own if not job.done] for own in cameras) if own]
        opened.start_milvus()
        embedder = Embedder(card or embedder_card(history.fact("model_reference") or DEFAULT_EMBEDDER))
        detector = _detector_for(pending)
        adopt_model(opened, writer, embedder)
        matcher = MatcherStage(opened, writer, settings.links)
        for job in jobs:
            matcher.relocate(job.source)
        meter = _Meter(pending, on_progress)
        ready = time.perf_counter()
        if pending:
            run_embedded(Run(uuid.uuid4().hex, len(pending)), pending, detector, embedder, matcher, meter.count)
        else:
            matcher.last_pass()
            matcher.commit()
        seconds = time.perf_counter() - ready
        return Summary(
            store=os.fspath(store),
            cameras=[own[0].source.camera for own in cameras],
            sources=len(jobs),
            already_stored=sum(job.done for job in jobs),
            undated=sorted(
                {
                    job.source.camera
                    for job in jobs
                    if job.source.timeline != SITE_TIMELINE and job.source.kind != "crops"
                }
            ),
            frames=meter.frames,
            tracks=history.count_tracks(),
            identities=history.count_identities(),
            model=embedder.card.reference,
            startup_seconds=round(ready - began, 2),
            seconds=round(seconds, 2),
            frames_per_second=round(meter.frames / seconds, 1),
        )


def _starts(start: Start | Mapping[str | None, Start] | None) -> dict[str | None, str]:
    given = start if isinstance(start, Mapping) else {} if start is None else {None: start}
    try:
        return {camera and camera_name(camera): str(moment) for camera, moment in given.items()}
    except ValueError as error:
        raise InputError(str(error)) from None


def _detector_for(cameras: list[list[plan.Job]]) -> Detector | None:
    sizes = {job.recording.footage.size for jobs in cameras for job in jobs if job.recording.footage}
    if not sizes:
        return None
    detector = Detector()
    for size in sizes:
        detector.engine_for(*size)
    return detector


class _Meter:
    """Progress, as the share of the recordings' seconds that has reached the matcher."""

    def __init__(self, cameras: list[list[plan.Job]], report: Callable[[float], None] | None) -> None:
        self.frames = 0
        self._report = report
        self._lengths = {job.source.id: job.recording.seconds + 1e-3 for jobs in cameras for job in jobs}
        self._reached = dict.fromkeys(self._lengths, 0.0)
        self._done, self._total = 0.0, sum(self._lengths.values())

    def count(self, batch: TrackBatch) -> None:
        self.frames += batch.frames
        source = batch.source
        length = self._lengths[source.id]
        reached = length if batch.last else min(length, batch.time - source.start)
        self._done += reached - self._reached[source.id]
        self._reached[source.id] = reached
        if self._report:
            self._report(min(1.0, self._done / self._total))
