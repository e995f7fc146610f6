"""A writer that freezes at the worst moment, and wakes when it has been replaced, changes nothing that lasts."""

import signal
import subprocess
import threading
import types

import numpy as np
import pytest
from msgspec.structs import replace

import crosscam
from crosscam.client import Store
from crosscam.matcher import long_term
from crosscam.matcher.stage import MatcherStage
from crosscam.store import durability
from crosscam.store.leases import revoke
from crosscam.store.scrubbing import Scrubber
from crosscam.store.site_store import SiteStore
from crosscam.store.upserts import Upserts
from crosscam.store.writer import TakenOverError, Writer
from tests.client.test_life_cycle import found_of, pictured, traces
from tests.store.test_stores import servers  # noqa: F401 - so that each test runs on embedded and on outside stores
from tests.support import crowd, film
from tests.support.crowd import MODEL
from tests.support.servers import wait_for
from tests.support.stores import as_live, emptied, feed, matcher_of

BATCHES = crowd.in_order(crowd.batches(crowd.corridor(2)))
LATER = list(map(as_live, BATCHES))


class KilledError(BaseException):
    pass


@pytest.fixture
def store(servers):  # noqa: F811
    emptied(servers)
    with Writer(servers.history) as writer:
        servers.files.remove(servers.files.names(), writer.epoch)
    return servers


def replaced(writer):
    """Ends a writer's lease, as a freeze of its process would."""
    writer.lease._closed.set()
    writer.lease._renewing.join()
    revoke(writer._history, "writer")


def freeze_before(monkeypatch, owner, name, meanwhile, *, killed_after=False):
    """The next call of a function waits for `meanwhile`, as do the other calls that are under way."""
    real, pending, turn = getattr(owner, name), [meanwhile], threading.Lock()

    def frozen(*arguments, **named):
        with turn:
            monkeypatch.setattr(owner, name, real)
            while pending:
                pending.pop()()
        result = real(*arguments, **named)
        if killed_after:
            raise KilledError
        return result

    monkeypatch.setattr(owner, name, frozen)


def assert_only_the_history_is_stored(store):
    tracks = [track.id for track in store.history.all_tracks()]
    assert store.files.names() == {name for names in store.files.names_of(tracks).values() for name in names}
    assert store.vectors.tracks(MODEL) == set(tracks)


def dumped(history):
    """All keys but the events, because the dump of a stream includes its deleted entries."""
    keys = set(history.redis.keys(history.key("*"))) - {history.key("events").encode()}
    return b"".join(key + history.redis.dump(key) for key in keys)


@pytest.mark.parametrize("moment", ["before the note", "within the write", "and is then killed"])
def test_its_files_neither_replace_its_successors_nor_bring_anyone_back(store, monkeypatch, moment):
    gone = []

    def successor():
        replaced(stale)
        with SiteStore(store.folder) as own:
            feed(own, pictured(BATCHES))
            gone.extend(traces(own, 1))
            Store(own).forget(1)

    with Writer(store.history) as stale:
        matcher = MatcherStage(store, stale)
        for batch in BATCHES[:-1]:
            matcher.handle(batch)
        within = (store.files._client, "put_object") if store.manifest.s3 else (durability, "_write")
        freeze_before(monkeypatch, *((store.files, "prepare") if moment == "before the note" else within), successor)
        with monkeypatch.context() as patch, pytest.raises(TakenOverError):
            if moment == "and is then killed":
                patch.setattr(store.files, "_delete", lambda _: None, raising=False)
            matcher.commit()
    if moment == "and is then killed" and store.manifest.s3:
        assert len(store.files.names()) > 3
        Scrubber(store).sweep()
    assert_only_the_history_is_stored(store)
    kept = [crop.image for each in store.history.tracks_of(2) for crop in store.segments(each.id)[0].crops]
    assert len(kept) == 3 and all(image.startswith(b"picture") for image in kept)
    assert not found_of(gone, store) and not [each for each in gone if each in dumped(store.history)]


def test_an_erasure_reaches_the_files_of_a_commit_that_never_came(store, monkeypatch):
    feed(store, crowd.in_order(crowd.batches([crowd.Visit(9, "early", -50)], run="early")))
    committed = store.files.names()
    with pytest.raises(KilledError), matcher_of(store) as matcher:
        for batch in LATER[:-1]:
            matcher.handle(batch)
        freeze_before(monkeypatch, store.files, "write", lambda: None, killed_after=True)
        matcher.commit()
    assert store.files.names() > committed
    Store(store).forget(1)
    assert_only_the_history_is_stored(store)


def test_a_stale_sweep_removes_nothing_of_its_successors(store, monkeypatch):
    with pytest.raises(KilledError), matcher_of(store) as matcher:
        for batch in BATCHES[:-1]:
            matcher.handle(batch)
        freeze_before(monkeypatch, store.files, "write", lambda: None, killed_after=True)
        matcher.commit()

    def successor(*_):
        monkeypatch.undo()
        replaced(stale)
        feed(store, BATCHES)

    with Writer(store.history) as stale, pytest.raises(TakenOverError):
        # It freezes after its last check of the epoch.
        if store.manifest.s3:
            freeze_before(monkeypatch, store.files, "_delete", successor)
        else:
            monkeypatch.setattr("crosscam.store.files.run_fenced", successor)
        MatcherStage(store, stale).finish_erasing()
    assert store.history.count_tracks() == 6
    assert_only_the_history_is_stored(store)


@pytest.mark.parametrize(
    ("servers", "killed"), [("embedded", False), ("embedded", True), ("outside", True)], indirect=["servers"]
)
def test_its_vectors_bring_nobody_back_and_those_that_it_overwrote_are_renewed(store, monkeypatch, killed):
    feed(store, BATCHES)
    tracks = list(store.history.all_tracks())
    right = store.vectors.get(MODEL, [track.id for track in tracks])
    earlier = [(replace(track, end=track.start), -right[track.id]) for track in tracks]

    def successor():
        replaced(stale)
        Store(store).forget(1)

    with Writer(store.history) as stale, pytest.raises(KilledError if killed else TakenOverError):
        freeze_before(monkeypatch, store.vectors, "upsert", successor, killed_after=killed)
        Upserts(store).upsert(MODEL, earlier, stale.epoch)
    assert len(store.vectors.tracks(MODEL)) == (6 if killed else 3)

    def embed_tracks(stored):
        return [[replace(own[0], crops=[crowd.crop(0, right[own[0].track], np.random, 0)])] for own in stored]

    with Writer(store.history) as writer:
        long_term.rebuild_vectors(store, writer, lambda: types.SimpleNamespace(embed_tracks=embed_tracks))
    assert_only_the_history_is_stored(store)
    assert all(vector @ right[track] > 0.9 for track, vector in store.vectors.get(MODEL, list(right)).items())
    assert not found_of([row.tobytes() for track, row in earlier if track.identity == 1], store)


def test_a_stopped_run_that_carries_on_after_an_erasure_brings_nobody_back(tmp_path, running):
    visits, folder = crowd.corridor(400), tmp_path / "store"
    rows = [(visit, index, at) for index, visit in enumerate(visits) for at in (visit.start, visit.start + 3)]
    lines = (f"{visit.camera},{index},{at}\n" for visit, index, at in rows)
    (tmp_path / "crops.csv").write_text("camera,track,time\n" + "".join(lines))
    noise = np.random.default_rng(0).normal(0, 0.3, (len(rows), crowd.DIMENSIONS))
    np.save(tmp_path / "rows.npy", np.array([crowd.embedding(visit.person) for visit, *_ in rows]) + noise)
    command = film.command("run", tmp_path / "crops.csv", "--embeddings", tmp_path / "rows.npy", "--store", folder)
    store = running(SiteStore(folder, crosscam.config.Site()))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as first:
        try:
            wait_for(lambda: store.history.redis.exists(store.history.key("writing")), "the first files")
            first.send_signal(signal.SIGSTOP)
            revoke(store.history, "writer")
            crosscam.run(tmp_path / "crops.csv", folder, embeddings=tmp_path / "rows.npy")
            people = list(store.history.identities())
            gone = [each for identity in (people[0], people[-1]) for each in traces(store, identity)]
            for identity in (people[0], people[-1]):
                Store(store).forget(identity)
            before = {path: path.read_bytes() for path in folder.glob("tracks/*/*")}
            first.send_signal(signal.SIGCONT)
            assert first.wait(120) == 0
        finally:
            first.kill()
    assert {path: path.read_bytes() for path in folder.glob("tracks/*/*")} == before
    assert list(store.history.identities()) == people[1:-1]
    assert not found_of(gone, store)
