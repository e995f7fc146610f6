"""Starts one stage as a service of a site, or all of them for one run."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from crosscam.bus.kafka import Broker
from crosscam.bus.topics import Lane, Topics
from crosscam.config import Site
from crosscam.engines.devices import open_device
from crosscam.engines.engine import Device
from crosscam.errors import BusError, InputError
from crosscam.ingest.cameras import LiveCamera
from crosscam.matcher.stage import MatcherStage
from crosscam.matcher.starting import start_matcher
from crosscam.messages import TrackBatch
from crosscam.models.catalogue import DEFAULT_DETECTOR, detector_card
from crosscam.pipeline.detect import serve_detect
from crosscam.pipeline.ingest import serve_cameras
from crosscam.pipeline.matcher import MatcherService, await_turn
from crosscam.pipeline.priority import Priority
from crosscam.pipeline.reid_worker import serve_reid
from crosscam.pipeline.supervisor import Crew, Duty
from crosscam.runtime.detector import Detector
from crosscam.runtime.site_models import SiteModels
from crosscam.store.history import History
from crosscam.store.site_store import SiteStore


class Deployment:
    """Each attempt of a service opens its stores and topics anew, which brings back any that have gone."""

    def __init__(self, site: Site, store: Path, servers: str | None = None) -> None:
        if not (servers := servers or site.kafka.servers):
            raise InputError("services need Kafka: set kafka.servers in the site file, or give --kafka HOST:PORT")
        self._site, self._store = site, store
        self.broker = Broker(Topics.of_services(site), servers)

    def start_ingest(self, crew: Crew, cameras: Sequence[LiveCamera], *, share: bool) -> None:
        def attempt(duty: Duty) -> None:
            self.broker.create_topics()
            serve_cameras(duty, self.broker, cameras, share=share)

        crew.start("ingest", attempt)

    def start_detect(self, crew: Crew) -> None:
        detector, priority = Detector(self._site.detector, self._device()), Priority()
        self._start_lanes(
            crew,
            "detect",
            lambda duty, lane, store: serve_detect(duty, self.broker, lane, store.history, detector, priority),
        )

    def start_reid_worker(self, crew: Crew) -> None:
        priority, models = Priority(), SiteModels(device=self._device())
        self._start_lanes(
            crew,
            "reid-worker",
            lambda duty, lane, store: serve_reid(duty, self.broker, lane, lambda: models.follow(store), priority),
        )

    def start_matcher(self, crew: Crew, reid: str | None) -> None:
        service, models = MatcherService(self.broker), SiteModels(reid, self._device())
        detector = detector_card(self._site.detector or DEFAULT_DETECTOR)

        def attempt(duty: Duty) -> None:
            with SiteStore(self._store, self._site) as store:
                store.start_milvus()
                models.preload(store)
                if not (writer := await_turn(duty, store.history)):
                    return
                with writer:
                    duty.goes_on("taking over")
                    self.broker.create_topics(update=True)
                    writer.set_facts({"detector": detector.name})  # For search.
                    service.serve(duty, start_matcher(store, writer, models, self._site, live=True), store.history)

        crew.start("matcher", attempt)

    def _device(self) -> Device:
        device = open_device(self._site.device)
        device.announce()
        return device

    def _start_lanes(self, crew: Crew, stage: str, serve: Callable[[Duty, Lane, SiteStore], None]) -> None:
        def attempt(lane: Lane, duty: Duty) -> None:
            self.broker.create_topics()
            with SiteStore(self._store, self._site) as store:
                serve(duty, lane, store)

        for lane in self.broker.topics.lanes:
            crew.start(stage if lane.live else f"{stage} for replays", functools.partial(attempt, lane))


@contextmanager
def private_topics(site: Site, servers: str, *, live: bool) -> Iterator[Broker]:
    broker = Broker(Topics.of_run(site, uuid.uuid4().hex[:12], live=live), servers)
    broker.create_topics()
    try:
        yield broker
    finally:
        with suppress(BusError):  # Their retention empties them anyway.
            broker.delete_topics()


def start_stages(
    crew: Crew,
    broker: Broker,
    history: History,
    models: tuple[Detector, SiteModels],
    matcher: MatcherStage,
    on_batch: Callable[[TrackBatch], None] = lambda _: None,
) -> None:
    """All but ingest, in this process. Like an embedded run, they stop at the first failure."""
    (lane,), (detector, embedders), priority = broker.topics.lanes, models, Priority()
    crew.start("detect", lambda duty: serve_detect(duty, broker, lane, history, detector, priority), retry=False)
    crew.start("reid-worker", lambda duty: serve_reid(duty, broker, lane, embedders.current, priority), retry=False)
    service = MatcherService(broker, on_batch)
    crew.start("matcher", lambda duty: service.serve(duty, matcher, history), retry=False)
