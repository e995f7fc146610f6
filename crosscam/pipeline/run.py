"""`crosscam.run`: from sources to a store that holds their history."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from crosscam.config import Site, load_site
from crosscam.engines import DeviceName
from crosscam.engines.devices import open_device
from crosscam.engines.engine import CPU
from crosscam.errors import InputError
from crosscam.ingest import plan
from crosscam.ingest.discover import discover
from crosscam.models.catalogue import DEFAULT_DETECTOR, detector_card
from crosscam.pipeline.admission import admit, open_embeddings
from crosscam.pipeline.arguments import Start, cameras_to_watch, check_options, kafka_servers, start_texts
from crosscam.pipeline.late_footage import last_serial, relink_if_late
from crosscam.pipeline.process import long_running
from crosscam.pipeline.recordings import read
from crosscam.pipeline.replaying import send_to_services, serves
from crosscam.pipeline.summary import Meter, Summary
from crosscam.pipeline.watching import watch
from crosscam.runtime.detector import Detector
from crosscam.runtime.site_models import SiteModels
from crosscam.store import DEFAULT_STORE
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.writer import ServedError, Writer

__all__ = ["Summary", "long_running", "run"]


def run(
    sources: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    store: str | os.PathLike[str] = DEFAULT_STORE,
    *,
    site: str | os.PathLike[str] | None = None,
    start: Start | Mapping[str | None, Start] | None = None,
    reid: str | os.PathLike[str] | None = None,
    embeddings: str | os.PathLike[str] | None = None,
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
    `embeddings` is a .npy file with a row for each row of a crops.csv. `reid` then states which model made them.
    `device` is where they run; the default is the site's, or "cpu".
    `kafka` is a broker's HOST:PORT to go through, and `pace` sends recordings there at their own pace.
    Live cameras run until Ctrl-C, or until `stop` is set. `listen` is the [HOST:]PORT for their health and metrics.
    """
    settings = (load_site(Path(site)) if site else Site()).overridden(detector=detector, device=device)
    wanted = detector_card(settings.detector or DEFAULT_DETECTOR)
    named = [os.fspath(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    servers = kafka_servers(kafka)
    embedders = SiteModels(os.fspath(reid) if reid else None, open_device(settings.device))
    cameras = cameras_to_watch(named, settings)
    check_options(live=bool(cameras), start=start, pace=pace, listen=listen, embeddings=embeddings)
    supplied = open_embeddings(embeddings, embedders)
    if cameras:
        with store_errors(), SiteStore(Path(store), settings) as opened:
            admit(opened.history, embedders, None)
            return watch(cameras, store, settings, embedders, servers, listen, stop)
    if pace and not servers:
        raise InputError("--pace needs --kafka")
    meter = Meter(on_progress)
    placed = plan.place(discover(named, settings, supplied), settings, start_texts(start))
    footage = any(job.recording.footage for jobs in placed for job in jobs)
    if footage and embedders.device is CPU and (settings.detector or not Path(store).exists()):
        Detector(wanted.name)  # Its first export takes a gigabyte, so it goes before the stores and the embedder.
    with store_errors(), SiteStore(Path(store), settings) as opened, threadpool_limits(1):
        admit(opened.history, embedders, supplied)
        serial_before = last_serial(opened.history)
        try:
            writer = Writer(opened.history)
        except ServedError:
            if not servers:
                raise
            if not serves(opened.history, settings, embedders):
                raise InputError("this store's services use other models than this run names") from None
            send_to_services(placed, opened, settings, servers, pace, meter)
        else:
            with writer:
                read(placed, opened, writer, settings, embedders, servers, pace, meter)
        relink_if_late(opened, serial_before)
        return meter.summary(store, opened.history)
