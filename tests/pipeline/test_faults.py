"""The failure policy. Every test runs on both buses, and expects the same of each."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import cv2
import psutil
import pytest

import crosscam
from crosscam import metrics
from crosscam.detect.stage import DetectStage
from crosscam.errors import CrosscamError, InputError, ModelError, StoreError
from crosscam.matcher.assembly import Assembler
from crosscam.matcher.association.linker import Linker
from crosscam.pipeline.workers.inbox import Inbox
from crosscam.reid_worker.stage import ReidStage
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer
from tests.support import film
from tests.support.servers import Service, wait_for
from tests.support.services import PASSWORD, write_site

STEPS = {"detect": (DetectStage, "handle"), "reid": (ReidStage, "handle"), "matcher": (Assembler, "apply")}


@pytest.fixture(autouse=True)
def _quick_restarts(models, monkeypatch):
    monkeypatch.setattr("crosscam.pipeline.supervisor.FIRST_RETRY_SECONDS", 0.02)


@pytest.fixture
def expected(filmed_store):
    with crosscam.open_store(filmed_store) as store:
        return sightings(store)


def sightings(store):
    return sorted((each.id, each.identity, each.start, each.end, each.in_view) for each in store.sightings())


def stored(folder):
    with crosscam.open_store(folder) as store:
        return sightings(store)


def before_calls(monkeypatch, owner, name, action):
    """Calls `action` with the call's number and arguments before each call of a method."""
    original, numbers = getattr(owner, name), itertools.count()

    def patched(self, *arguments):
        action(next(numbers), *arguments)
        return original(self, *arguments)

    monkeypatch.setattr(owner, name, patched)


def raising(error, when):
    def action(number, *arguments):
        if when(number, *arguments):
            raise error

    return action


def is_of(camera):
    def when(_, given):
        return any(each.source.camera == camera for each in (given if isinstance(given, list) else [given]))

    return when


def kill_server(folder, name):
    """Returns a function that tells whether it has been started again."""
    file = folder / "run" / f"{name}.pid"
    killed = file.read_text()
    psutil.Process(int(killed)).kill()
    return lambda: file.read_text() not in ("", killed)


def test_recordings_lose_nothing_when_each_stage_meets_an_outage(brokers, videos, expected, tmp_path, monkeypatch):
    for (owner, name), call in zip(STEPS.values(), (20, 6, 25), strict=True):
        before_calls(monkeypatch, owner, name, raising(StoreError("away"), lambda number, _, at=call: number == at))
    summary = crosscam.run(videos, tmp_path / "store", kafka=brokers)
    assert (summary.frames, stored(tmp_path / "store")) == (280, expected)


def test_recordings_lose_nothing_when_the_stores_die(brokers, videos, expected, tmp_path, monkeypatch):
    deaths = {10: "redis", 30: "milvus"}
    before_calls(monkeypatch, *STEPS["matcher"], lambda n, _: n in deaths and kill_server(tmp_path / "s", deaths[n]))
    crosscam.run(videos, tmp_path / "s", kafka=brokers)
    assert stored(tmp_path / "s") == expected


def test_a_message_that_goes_missing_is_sent_again(brokers, videos, expected, tmp_path, monkeypatch, caplog):
    read, lost = Inbox._read, []

    def lossy(inbox, most):
        deliveries = read(inbox, most)
        lost.extend([each for each in deliveries if getattr(each.message, "number", 0) == 9][: not lost])
        return [each for each in deliveries if each not in lost]

    monkeypatch.setattr(Inbox, "_read", lossy)
    crosscam.run(videos, tmp_path / "store", kafka=brokers)
    assert "sending again" in caplog.text
    assert stored(tmp_path / "store") == expected


@pytest.mark.parametrize(
    ("step", "error", "reported", "cause"),
    [
        (STEPS["detect"], InputError("hall.mp4: too large"), InputError, "hall.mp4: too large"),
        (STEPS["reid"], OSError("broken picture"), CrosscamError, r"hall.mp4: unexpected OSError: broken picture"),
        (STEPS["reid"], ModelError("bad weights"), ModelError, "bad weights"),
        (STEPS["matcher"], ValueError("odd"), CrosscamError, r"hall.mp4: unexpected ValueError: odd"),
        (STEPS["matcher"], StoreError("the disk is full"), StoreError, "the disk is full"),
    ],
    ids=["bad input", "bad message", "bad model", "poison", "lasting outage"],
)
def test_a_failure_that_lasts_ends_recordings_with_its_cause_alone(
    brokers, step, error, reported, cause, videos, expected, tmp_path, monkeypatch, caplog
):
    with monkeypatch.context() as fault, pytest.raises(CrosscamError, match=cause) as raised:
        before_calls(fault, *step, raising(error, is_of("hall")))
        crosscam.run(videos, tmp_path / "store", kafka=brokers)
    assert raised.type is reported
    assert not [each for each in caplog.records if each.name.startswith("crosscam") and each.levelname != "INFO"]
    crosscam.run(videos, tmp_path / "store")
    assert stored(tmp_path / "store") == expected


def test_an_interrupted_run_leaves_no_worker_behind(brokers, videos, expected, tmp_path):
    def interrupt(share):
        if share > 0.2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crosscam.run(videos, tmp_path / "store", kafka=brokers, on_progress=interrupt)
    assert not {"detect", "reid-worker", "matcher"} & {thread.name for thread in threading.enumerate()}
    shares = []
    crosscam.run(videos, tmp_path / "store", kafka=brokers, on_progress=shares.append)
    assert (shares, shares[-1]) == (sorted(shares), 1)
    assert stored(tmp_path / "store") == expected


def dead_letters():
    return sum(
        each.value for family in metrics.DEAD_LETTERS.collect() for each in family.samples if "total" in each.name
    )


@contextmanager
def watching(sources, folder, brokers):
    """Runs live cameras during the block. Yields a function that waits until a condition on the store holds."""
    stop = threading.Event()

    def until(condition, what):
        def holds():
            assert not run.done(), run.result()
            with suppress(StoreError), crosscam.open_store(folder) as store:
                return condition(store)

        return wait_for(holds, what)

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(crosscam.run, sources, folder, site=write_site(folder.parent), kafka=brokers, stop=stop)
        try:
            yield until
        finally:
            stop.set()
    assert run.result().frames
    assert not any(in_view for *_, in_view in stored(folder))


def test_a_live_camera_that_breaks_a_stage_stops_no_other(brokers, web_camera, tmp_path, monkeypatch):
    def once(camera):
        times = itertools.count()
        return lambda number, given: is_of(camera)(number, given) and next(times) < (2 if camera == "reid" else 1)

    for camera, step in STEPS.items():
        before_calls(monkeypatch, *step, raising(ValueError() if camera == "matcher" else OSError(), once(camera)))
    before_calls(monkeypatch, Writer, "confirm", raising(StoreError("away"), lambda number, *_: number == 40))
    sources = [f"good={web_camera}/damaged", *(f"{camera}={web_camera}/stream" for camera in STEPS)]
    before = dead_letters()
    with watching(sources, tmp_path / "store", brokers) as until:
        until(lambda _: dead_letters() >= before + len(STEPS), "messages to be set aside")
        until(lambda store: len({each.camera for each in store.sightings() if each.identity}) == 4, "people everywhere")


def test_a_live_batch_that_breaks_linking_is_found_and_set_aside(brokers, web_camera, tmp_path, monkeypatch):
    bad, before = {}, dead_letters()

    def step(linker, original=Linker.step, **options):
        progress = linker.changes.progress.values()
        if any(bad.setdefault(each.source.id, each.position) == each.position for each in progress):
            raise ValueError("odd")
        original(linker, **options)

    monkeypatch.setattr(Linker, "step", step)
    with watching([f"web={web_camera}/stream"], tmp_path / "store", brokers) as until:
        until(lambda store: store.identities(), "an identity")
    assert dead_letters() > before


def test_crops_that_came_too_late_are_kept_and_embedded_afterwards(brokers, web_camera, tmp_path, monkeypatch):
    monkeypatch.setattr("crosscam.reid_worker.stage.LATE_SECONDS", -1)
    monkeypatch.setattr("crosscam.reid_worker.stage.HOPELESS_SECONDS", -1)
    monkeypatch.setattr("crosscam.matcher.deferred_crops.PAUSE_SECONDS", 0.2)
    cv2.imwrite(str(tmp_path / "dark.png"), film.person("dark"))
    with watching([f"web={web_camera}/stream"], tmp_path / "store", brokers) as until:
        found = until(lambda store: store.identities() and store.search(tmp_path / "dark.png"), "a search to succeed")
        assert until(lambda store: store.crops(found[0].sighting), "crops")


def test_a_matcher_that_hangs_loses_its_lease_and_then_stands_by(brokers, web_camera, tmp_path, monkeypatch):
    monkeypatch.setattr("crosscam.store.leases.LEASE_SECONDS", 1)
    monkeypatch.setattr("crosscam.pipeline.workers.matcher.HUNG_SECONDS", 0.5)
    hung, released = threading.Event(), threading.Event()
    before_calls(monkeypatch, *STEPS["matcher"], lambda number, _: number == 2 and (hung.set(), released.wait(60)))
    with watching([f"web={web_camera}/stream"], tmp_path / "store", brokers) as until:
        until(lambda _: hung.is_set(), "the matcher to hang")
        with SiteStore(tmp_path / "store") as opened:
            wait_for(lambda: not opened.history.has_writer(), "its lease to run out", 30)
            with Writer(opened.history):
                released.set()
        until(lambda store: store.identities(), "an identity")


def test_a_live_run_outlasts_its_stores_and_ends_with_everything_stored(brokers, web_camera, running, tmp_path):
    site, store = write_site(tmp_path), tmp_path / "store"
    through = ["--kafka", brokers] * bool(brokers)
    run = running(Service(tmp_path, "run", f"web={web_camera}/stream", "--site", site, "--store", store, *through))
    run.wait_until(lambda: run.metric("identities") > [0], "an identity")
    for server in ("redis", "milvus"):
        run.wait_until(kill_server(store, server), "a restart")
        run.ready()
    with crosscam.open_store(store) as opened:
        assert run.wait_until(lambda: opened.camera_picture("web"), "a picture").image.startswith(b"\xff\xd8")
    assert run.terminate() == 0
    with crosscam.open_store(store) as opened:
        seen = list(opened.sightings())
    assert any(each.identity for each in seen)
    assert not any(each.in_view for each in seen)
    assert PASSWORD not in run.log.read_text() + repr(seen)
