"""Runs recordings through the stages in this process."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from crosscam.config import Site
from crosscam.extras import extra
from crosscam.ingest import plan
from crosscam.ingest.editions import without_stored_rows
from crosscam.matcher.starting import start_matcher
from crosscam.messages import Run
from crosscam.pipeline.detectors import build_engines, frame_sizes, site_detector
from crosscam.pipeline.embedded import run_embedded
from crosscam.pipeline.garbage import fewer_collections
from crosscam.pipeline.summary import Meter
from crosscam.pipeline.supervisor import Crew
from crosscam.runtime.detector import Detector
from crosscam.runtime.site_models import SiteModels
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer


def read(
    placed: list[list[plan.PlannedRecording]],
    store: SiteStore,
    writer: Writer,
    site: Site,
    embedders: SiteModels,
    servers: str | None,
    pace: bool,
    meter: Meter,
) -> None:
    history = store.history
    cameras = without_stored_rows(plan.resume(placed, history.progress), store)
    pending = plan.unfinished(cameras)
    store.start_milvus()
    sizes = frame_sizes(pending)
    detector = site_detector(site, history, writer, embedders.device) if sizes else None
    with ThreadPoolExecutor(2, "loading") as beside:
        loading = beside.submit(embedders.preload, store)
        building = [beside.submit(build_engines, detector, size) for size in sizes] if detector else []
        _ = store.vectors  # Its client takes as long to import as a model to load.
        loading.result()
        matcher = start_matcher(store, writer, embedders, site, live=False)
        for each in building:
            each.result()
    for job in (job for jobs in cameras for job in jobs):
        matcher.relocate(job.source)

    def begin() -> None:
        """Comes after all that can fail at the start, so that an error is the only line."""
        if not embedders.current().card.supplied:
            embedders.device.announce()
        meter.begin(cameras)

    if pending and servers:
        with extra("kafka"):
            from crosscam.pipeline.replay import OwnPace, Replay, full_speed
            from crosscam.pipeline.serving import private_topics, start_stages

        detector = detector or Detector(site.detector, embedders.device, lazy=True)
        with private_topics(site, servers, live=False) as broker, Crew() as crew:
            start_stages(crew, broker, history, (detector, embedders), matcher)
            begin()
            Replay(broker, history, pending, meter.count).send(crew.duty("ingest"), OwnPace() if pace else full_speed)
            meter.end()
        for ended in list(matcher.runs):
            matcher.end_run(ended)
        matcher.commit()
        return
    begin()
    if pending:
        with fewer_collections():
            run = Run(uuid.uuid4().hex, len(pending))
            run_embedded(run, pending, detector, embedders.current, matcher, meter.count)
    else:
        matcher.last_pass()
        matcher.commit()
    meter.end()
