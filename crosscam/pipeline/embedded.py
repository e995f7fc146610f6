"""Wires the stages to the in-process bus for recordings. No stage knows of another."""

import functools
from collections.abc import Callable

from crosscam.bus.local import LocalBus, Topic
from crosscam.detect.stage import DetectStage
from crosscam.engines.engine import CORES
from crosscam.ingest.plan import PlannedRecording
from crosscam.ingest.stage import read_recordings
from crosscam.matcher.stage import MatcherStage
from crosscam.messages import Run, TrackBatch, VideoChunk
from crosscam.reid_worker.stage import ReidStage
from crosscam.runtime.detector import Detector
from crosscam.runtime.embedder import Embedder
from crosscam.store.history import pages

QUEUE_SIZE = 32


def run_embedded(
    run: Run,
    cameras: list[list[PlannedRecording]],
    detector: Detector | None,
    embedder: Callable[[], Embedder],
    matcher: MatcherStage,
    on_batch: Callable[[TrackBatch], None],
) -> None:
    """Returns when everything is durable. The matcher runs in the calling thread, so Ctrl-C reaches it."""
    with LocalBus() as bus:
        if all(job.recording.rows.embeddings for jobs in cameras for job in jobs):
            # No stage has work to do on the way, and threads would only compete with the matcher for the interpreter.
            arriving = pages(
                (each for each in read_recordings(run, cameras) if isinstance(each, TrackBatch)), QUEUE_SIZE
            )
        else:
            arriving = _start_stages(bus, run, cameras, detector, embedder).read(QUEUE_SIZE)
        for batches in arriving:
            for batch in batches:
                matcher.handle(batch)
                on_batch(batch)
            if matcher.tick():
                matcher.commit()
                matcher.serve_commands()
        matcher.commit()


def _start_stages(
    bus: LocalBus,
    run: Run,
    cameras: list[list[PlannedRecording]],
    detector: Detector | None,
    embedder: Callable[[], Embedder],
) -> Topic[TrackBatch]:
    """Starts ingest, detect and reid_worker, and returns the topic of their embedded batches."""
    # A camera stays with one worker, which keeps its messages in order.
    video = [Topic[VideoChunk | TrackBatch](bus, QUEUE_SIZE) for _ in range(min(CORES, len(cameras)))]
    worker_of = {jobs[0].source.camera: video[index % len(video)] for index, jobs in enumerate(cameras)}
    tracks = Topic[TrackBatch](bus, QUEUE_SIZE, writers=len(video))
    embedded = Topic[TrackBatch](bus, 4 * QUEUE_SIZE)

    def ingest() -> None:
        for message in read_recordings(run, cameras):
            worker_of[message.source.camera].put(message)

    def detect(topic: Topic[VideoChunk | TrackBatch]) -> None:
        stage = DetectStage(detector) if detector else None
        for message in (message for messages in topic.read() for message in messages):
            if isinstance(message, TrackBatch):
                tracks.put(message)
            elif stage:
                for batch in stage.handle(message):
                    tracks.put(batch)

    bus.start("ingest", ingest, *video)
    for topic in video:
        bus.start("detect", functools.partial(detect, topic), tracks)
    bus.start("reid_worker", lambda: embed_all(embedder, tracks, embedded), embedded)
    return embedded


def embed_all(embedder: Callable[[], Embedder], tracks: Topic[TrackBatch], embedded: Topic[TrackBatch]) -> None:
    for batches in tracks.read(QUEUE_SIZE):
        for batch in ReidStage(embedder()).handle(batches):
            embedded.put(batch)
