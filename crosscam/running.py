"""`crosscam.run`: from sources to a store that holds their history."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from threadpoolctl import threadpool_limits

from crosscam.config import Site, broker_addresses, camera_name, load_site
from crosscam.detect import windows
from crosscam.errors import InputError
from crosscam.extras import extra
from crosscam.ingest import plan
from crosscam.ingest.cameras import LiveCamera, is_address, live_cameras
from crosscam.ingest.discover import discover
from crosscam.ingest.editions import without_stored_rows
from crosscam.live_pipeline import run_live
from crosscam.matcher.stage import MatcherStage
from crosscam.matcher.starting import start_matcher
from crosscam.messages import Run
from crosscam.pipeline import run_embedded
from crosscam.runtime import DeviceName
from crosscam.runtime.catalogue import DEFAULT_DETECTOR, detector_card
from crosscam.runtime.detector import Detector
from crosscam.runtime.devices import open_device
from crosscam.runtime.engine import CPU, Device
from crosscam.runtime.site_models import SiteModels
from crosscam.services.crew import Crew
from crosscam.store import DEFAULT_STORE
from crosscam.store.history import History
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.writer import ServedError, Writer
from crosscam.summary import Meter, Summary

Start = str | float | datetime


def run(
    sources: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    store: str | os.PathLike[str] = DEFAULT_STORE,
    *,
    site: str | os.PathLike[str] | None = None,
    start: Start | Mapping[str | None, Start] | None = None,
    reid: str | os.PathLike[str] | None = None,
    detector: str | None = None,
    device: DeviceName | None = None,
    kafka: str | None = None,
    pace: bool = False,
    listen: str | None = None,
    stop: threading.Event | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Summary:
    """Finds and links the people in recordings, and adds them to a store. Running it again duplicates nothing.

    `start` is one time for all cameras, or one for each by name. `on_progress` gets the share done, from 0 to 1.
    `reid` and `detector` name models; the defaults are those that the store last used.
    `device` is where they run; the default is the site's, or "cpu".
    `kafka` is a broker's HOST:PORT to go through, and `pace` sends recordings there at their own pace.
    Live cameras run until Ctrl-C, or until `stop` is set. `listen` is the [HOST:]PORT for their health and metrics.
    """
    settings = (load_site(Path(site)) if site else Site()).overridden(detector=detector, device=device)
    wanted = detector_card(settings.detector or DEFAULT_DETECTOR)
    named = [os.fspath(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    servers, embedders = (
        kafka_servers(kafka),
        SiteModels(os.fspath(reid) if reid else None, open_device(settings.device)),
    )
    if cameras := cameras_to_watch(named, settings):
        if start or pace:
            raise InputError("live cameras keep their own time, so --start and --pace are for recordings only")
        return _watch(cameras, store, settings, embedders, servers, listen, stop)
    if listen or (pace and not servers):
        raise InputError("--listen is for live cameras" if listen else "--pace needs --kafka")
    meter = Meter(on_progress)
    placed = plan.place(discover(named, settings), settings, _starts(start))
    footage = any(job.recording.footage for jobs in placed for job in jobs)
    if footage and embedders.device is CPU and (settings.detector or not Path(store).exists()):
        Detector(wanted.name)  # Its first export takes a gigabyte, so it goes before the stores and the embedder.
    with store_errors(), SiteStore(Path(store), settings) as opened, threadpool_limits(1):
        try:
            writer = Writer(opened.history)
        except ServedError:
            if not servers or (embedders.chosen and embedders.chosen.name != opened.history.fact("model")):
                raise
            _replay(placed, opened, settings, servers, pace, meter)
        else:
            with writer:
                _read(placed, opened, writer, settings, embedders, servers, pace, meter)
        return meter.summary(store, opened.history)


def replay(
    sources: Sequence[str],
    store: Path,
    site: Site,
    start: Mapping[str | None, Start],
    kafka: str | None,
    *,
    pace: bool,
    on_progress: Callable[[float], None],
) -> Summary:
    """Sends recordings to a site's services, and returns when they have stored them."""
    meter = Meter(on_progress)
    placed = plan.place(discover(sources, site), site, _starts(start))
    with store_errors(), SiteStore(store, site) as opened:
        _replay(placed, opened, site, kafka_servers(kafka), pace, meter)
        return meter.summary(store, opened.history)


def cameras_to_watch(sources: Sequence[str], site: Site) -> list[LiveCamera]:
    """Empty if the sources are recordings."""
    cameras = live_cameras(sources, site)
    named = sources or [each.source.get_secret_value() for each in site.cameras.values() if each.source]
    if cameras and not all(map(is_address, named)):
        raise InputError("live cameras and recordings need a command each; name the ones that this one is to read")
    return cameras


def kafka_servers(given: str | None) -> str | None:
    try:
        return None if given is None else broker_addresses(given)
    except ValueError as error:
        raise InputError(str(error)) from None


@contextmanager
def long_running(site: Site, listen: str | None, stop: threading.Event | None = None) -> Iterator[Crew]:
    crew = Crew(stop)
    with ExitStack() as stack:
        if listen:
            with extra("metrics"):
                from crosscam.services.monitoring import listening

            stack.enter_context(listening(listen, crew, site))
        with store_errors(), threadpool_limits(1), crew:
            yield crew


def _read(
    placed: list[list[plan.Job]],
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
    with ThreadPoolExecutor(1, "loading") as beside:
        loading = beside.submit(embedders.preload, store)
        detector = _detector_for(pending, lambda: _site_detector(site, history, writer, embedders.device))
        loading.result()
    matcher = start_matcher(store, writer, embedders, site, live=False)
    for job in (job for jobs in cameras for job in jobs):
        matcher.relocate(job.source)
    if pending and servers:
        with extra("kafka"):
            from crosscam.services.replay import OwnPace, Replay, full_speed
            from crosscam.services.serving import private_topics, start_stages

        detector = detector or _site_detector(site, history, writer, embedders.device)
        with private_topics(site, servers, live=False) as broker, Crew() as crew:
            start_stages(crew, broker, history, (detector, embedders), matcher)
            embedders.device.announce()
            meter.begin(cameras)
            Replay(broker, history, pending, meter.count).send(crew.duty("ingest"), OwnPace() if pace else full_speed)
            meter.end()
        for ended in list(matcher.runs):
            matcher.end_run(ended)
        matcher.commit()
        return
    embedders.device.announce()
    meter.begin(cameras)
    if pending:
        run_embedded(Run(uuid.uuid4().hex, len(pending)), pending, detector, embedders.current, matcher, meter.count)
    else:
        matcher.last_pass()
        matcher.commit()
    meter.end()


def _replay(
    placed: list[list[plan.Job]], store: SiteStore, site: Site, servers: str | None, pace: bool, meter: Meter
) -> None:
    with extra("kafka"):
        from crosscam.services.replay import OwnPace, Replay, full_speed
        from crosscam.services.serving import Deployment

    broker = Deployment(site.model_copy(update={"name": store.manifest.site}), store.folder, servers).broker
    broker.create_topics()
    cameras = without_stored_rows(plan.resume(placed, store.history.progress), store)
    meter.begin(cameras)
    Replay(broker, store.history, plan.unfinished(cameras), meter.count).send(
        Crew().duty("ingest"), OwnPace() if pace else full_speed
    )
    meter.end()


def _watch(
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
            models = (_site_detector(site, history, writer, embedders.device), embedders)
        opened.start_milvus()
        embedders.preload(opened)

        def with_matcher(work: Callable[[MatcherStage], None]) -> None:
            """Opening the store again starts any of its servers that has died."""
            with SiteStore(Path(store), site) as again, Writer(again.history) as writer:
                work(start_matcher(again, writer, embedders, site, live=True))

        def through_kafka(matcher: MatcherStage) -> None:
            with extra("kafka"):
                from crosscam.services.ingest import serve_cameras
                from crosscam.services.serving import private_topics, start_stages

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
            with long_running(site, listen, stop) as crew:
                crew.start("run", lambda duty: run_live(duty, cameras, models, with_matcher, meter.count), retry=False)
                crew.wait()
        meter.end()
        return meter.summary(store, history)


def _starts(start: Start | Mapping[str | None, Start] | None) -> dict[str | None, str]:
    given = start if isinstance(start, Mapping) else {} if start is None else {None: start}
    try:
        return {camera and camera_name(camera): str(moment) for camera, moment in given.items()}
    except ValueError as error:
        raise InputError(str(error)) from None


def _site_detector(site: Site, history: History, writer: Writer, device: Device) -> Detector:
    """The store remembers it, for later runs and for search."""
    detector = Detector(site.detector or history.fact("detector"), device)
    writer.set_facts({"detector": detector.card.name})
    return detector


def _detector_for(cameras: list[list[plan.Job]], load: Callable[[], Detector]) -> Detector | None:
    sizes = {job.recording.footage.size for jobs in cameras for job in jobs if job.recording.footage}
    if not sizes:
        return None
    detector = load()
    for size in sizes:
        detector.engine_for(*size)
        windows.serve(size, detector)  # Builds their engine before the first frame too.
    return detector
