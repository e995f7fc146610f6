"""Runs live cameras through the stages in this process."""

import os
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from crosscam.config import Site
from crosscam.extras import extra
from crosscam.ingest.cameras import LiveCamera
from crosscam.matcher.stage import MatcherStage
from crosscam.matcher.starting import start_matcher
from crosscam.pipeline.detectors import site_detector
from crosscam.pipeline.live_pipeline import run_live
from crosscam.pipeline.process import long_running
from crosscam.pipeline.summary import Meter, Summary
from crosscam.runtime.site_models import SiteModels
from crosscam.store.previews import PictureSender
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.writer import Writer


def watch(
    cameras: list[LiveCamera],
    store: str | os.PathLike[str],
    site: Site,
    embedders: SiteModels,
    servers: str | None,
    listen: str | None,
    stop: threading.Event | None,
) -> Summary:
    meter = Meter(None)
    with store_errors(), SiteStore(Path(store), site) as opened:
        history = opened.history
        with Writer(history) as writer:  # Refuses a busy store now. Later on, losing it is something to wait out.
            models = (site_detector(site, history, writer, embedders.device), embedders)
        opened.start_milvus()
        embedders.preload(opened)

        def with_matcher(work: Callable[[MatcherStage], None]) -> None:
            """Opening the store again starts any of its servers that has died."""
            with SiteStore(Path(store), site) as again, Writer(again.history) as writer:
                work(start_matcher(again, writer, embedders, site, live=True))

        def through_kafka(matcher: MatcherStage) -> None:
            with extra("kafka"):
                from crosscam.pipeline.ingest import serve_cameras
                from crosscam.pipeline.serving import private_topics, start_stages

            with private_topics(site, servers or "", live=True) as broker, long_running(site, listen, stop) as crew:
                start_stages(crew, broker, history, models, matcher, meter.count)
                crew.start("ingest", lambda duty: serve_cameras(duty, broker, cameras, share=False))
                crew.wait()
            matcher.finish_live()

        with_matcher(lambda _: meter.begin_live(cameras))  # So that nothing slow is left for when video flows.
        embedders.device.announce()
        if servers:
            with_matcher(through_kafka)
        else:
            with closing(PictureSender(history)) as pictures, long_running(site, listen, stop) as crew:
                crew.start(
                    "run",
                    lambda duty: run_live(duty, cameras, models, pictures, with_matcher, meter.count),
                    retry=False,
                )
                crew.wait()
        meter.end()
        return meter.summary(store, history)
