"""Wires the stages to the in-process bus for live cameras, which never wait: what finds no room is skipped."""

from collections.abc import Callable, Sequence

from crosscam import metrics
from crosscam.bus.local import LocalBus, Topic
from crosscam.detect.stage import Audience, DetectStage
from crosscam.ingest.cameras import LiveCamera
from crosscam.ingest.live import LiveIngest
from crosscam.matcher.stage import MatcherStage
from crosscam.messages import TrackBatch, VideoChunk
from crosscam.pipeline.embedded import embed_all
from crosscam.pipeline.supervisor import Duty
from crosscam.runtime.detector import Detector
from crosscam.runtime.site_models import SiteModels

QUEUE_PER_CAMERA = 200
"""A little more than detect works off after a hold-up."""
READ_SIZE = 16


def run_live(
    duty: Duty,
    cameras: Sequence[LiveCamera],
    models: tuple[Detector, SiteModels],
    audience: Audience,
    with_matcher: Callable[[Callable[[MatcherStage], None]], None],
    on_batch: Callable[[TrackBatch], None],
) -> None:
    """Until the duty is stopped and all that was read is durable. `with_matcher` opens the stores for its argument."""
    detector, embedders = models
    with LocalBus() as bus:
        size = QUEUE_PER_CAMERA * len(cameras)
        video, tracks, embedded = (
            Topic[VideoChunk](bus, size),
            Topic[TrackBatch](bus, size),
            Topic[TrackBatch](bus, size),
        )
        uncommitted: list[TrackBatch] = []

        def ingest() -> None:
            with LiveIngest(video.offer) as readers:
                readers.follow(cameras)
                while not duty.stop.wait(0.5):
                    bus.check()
                    for name, depth in (
                        ("video", video.depth),
                        ("tracks", tracks.depth),
                        ("embeddings", embedded.depth),
                    ):
                        metrics.QUEUE_DEPTH.labels(name).set(depth)

        def detect() -> None:
            stage = DetectStage(detector, audience)
            for chunks in video.read(READ_SIZE):
                for batch in (batch for chunk in chunks for batch in stage.handle(chunk)):
                    tracks.put(batch)
                for batch in (batch for chunk in chunks for batch in stage.flush(chunk.feed)):
                    tracks.put(batch)

        def match(matcher: MatcherStage) -> None:
            for batch in uncommitted:
                matcher.handle(batch)
            for batches in embedded.read(4 * READ_SIZE):
                duty.goes_on()
                uncommitted.extend(batches)
                for batch in batches:
                    on_batch(batch)
                    matcher.handle(batch)
                if matcher.tick():
                    matcher.commit()
                    uncommitted.clear()
                    matcher.serve_commands()
            matcher.finish_live()

        bus.start("ingest", ingest, video)
        bus.start("detect", detect, tracks)
        bus.start("reid_worker", lambda: embed_all(embedders.current, tracks, embedded), embedded)
        duty.keep_trying(lambda _: with_matcher(match))
