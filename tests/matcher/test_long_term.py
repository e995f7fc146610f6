"""The long-term gallery, with the real stores."""

import threading
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from crosscam.client import Store
from crosscam.config import Site
from crosscam.errors import StoreError
from crosscam.matcher import long_term
from crosscam.matcher.long_term import LongTermGallery
from crosscam.matcher.stage import MatcherStage
from crosscam.store import vectors as milvus
from crosscam.store.backlog import Backlog
from crosscam.store.records import Changes, Erasure, TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import BusyError, Writer
from tests.client.test_life_cycle import found_of
from tests.support import crowd
from tests.support.crowd import DIMENSIONS, MODEL
from tests.support.stores import as_live, emptied, matcher_of

PATIENCE = 120
EMBEDDINGS = np.random.default_rng(0).standard_normal((600, DIMENSIONS), np.float32)


def name(serial):
    """Returns a track id. Ids are not in the order of the serials, so that ties by id differ from ties by age."""
    return f"{serial * 7919 % 10_007:016x}"


def record(serial):
    return TrackRecord(name(serial), "a", serial, serial + 1, "site", "view", "source", serial)


def commit(writer, gallery, embeddings, **options):
    """Commits and indexes one track for each entry of `embeddings`, which is keyed by serial."""
    changes = Changes(
        tracks={name(serial): record(serial) for serial in embeddings},
        vectors={name(serial): vector.tobytes() for serial, vector in embeddings.items()},
    )
    writer.commit(MODEL, changes)
    gallery.add(changes, **options)


def indexed(store, serials):
    found = store.vectors.get(MODEL, list(map(name, serials)))
    return [serial for serial in serials if name(serial) in found]


@contextmanager
def gallery_of(store, **options):
    with Writer(store.history) as writer:
        yield writer, LongTermGallery(store, writer, MODEL, **options)


class Upserts:
    """Holds back the store's upserts until `go` is set, and fails them while `away`."""

    def __init__(self, store, monkeypatch):
        self.begun, self.go, self.away = threading.Event(), threading.Event(), False
        self._real = store.vectors.upsert
        monkeypatch.setattr(store.vectors, "upsert", self)
        monkeypatch.setattr(long_term, "RETRY_SECONDS", 0.02)

    def __call__(self, model, rows):
        self.begun.set()
        if self.away:
            raise StoreError("Milvus failed: away")
        assert self.go.wait(PATIENCE)
        self._real(model, rows)


@pytest.fixture
def upserts(store, monkeypatch):
    return Upserts(store, monkeypatch)


def test_a_search_sees_what_was_committed_before_it_and_nothing_later(store, upserts):
    first, second = EMBEDDINGS[:2]
    with gallery_of(store) as (writer, gallery):
        commit(writer, gallery, {1: first, 2: second})
        early, fetched = gallery.search(first[None], 5, 9), gallery.vectors([name(1), name(3)])
        commit(writer, gallery, {1: -first, 3: first})
        late = gallery.search(first[None], 5, 9)
        assert not early.done() and not indexed(store, [1, 2, 3])
        upserts.go.set()
    assert (early.result(), late.result()) == ([[name(1), name(2)]], [[name(3), name(2), name(1)]])
    assert {track: list(vector) for track, vector in fetched.result().items()} == {name(1): list(first)}
    assert not len(Backlog(store.history))


@pytest.mark.parametrize(("flush_rows", "per_commit"), [(10_000, 600), (1, 100), (130, 47)])
def test_the_hits_are_the_exact_ones_however_the_rows_were_flushed(store, monkeypatch, flush_rows, per_commit):
    monkeypatch.setattr(milvus, "FLUSH_ROWS", flush_rows)
    final = EMBEDDINGS[np.arange(600) % 150]  # Each has three twins, so the limit falls within ties.
    queries, left_out, expired = np.tile(EMBEDDINGS[:40], (30, 1)), {name(0), name(151)}, {name(2), name(303)}
    with gallery_of(store) as (writer, gallery):
        for embeddings in (EMBEDDINGS[::-1][:300], final):
            for first in range(0, len(embeddings), per_commit):
                commit(writer, gallery, dict(enumerate(embeddings[first : first + per_commit], first)))
                gallery.search(queries[:1], 1, 600).result()
        erasing = Changes(erasure=Erasure(expired=sorted(expired)))
        writer.commit(MODEL, erasing)
        gallery.add(erasing)
        hits = gallery.search(queries, 6, 500, left_out).result()
    units = EMBEDDINGS[:150].astype(float) / np.linalg.norm(EMBEDDINGS[:150].astype(float), axis=1, keepdims=True)
    allowed = [serial for serial in range(501) if name(serial) not in left_out | expired]
    ranked = (sorted((-cosines[serial % 150], name(serial)) for serial in allowed) for cosines in units[:40] @ units.T)
    assert hits == 30 * [[track for _, track in own[:6]] for own in ranked]


def test_nothing_is_found_in_an_empty_gallery(store):
    with gallery_of(store) as (_, gallery):
        assert gallery.search(EMBEDDINGS[:2], 5, 9).result() == [[], []]
        assert gallery.search(EMBEDDINGS[:0], 5, 9).result() == []
        assert gallery.vectors([]).result() == {}


def test_a_recording_stops_at_an_outage_and_the_next_matcher_indexes_its_backlog(store, upserts):
    visits = crowd.corridor(3)
    batches, upserts.away = crowd.in_order(crowd.batches(visits)), True
    with pytest.raises(StoreError, match="away"), matcher_of(store) as matcher:
        for batch in batches:
            matcher.handle(batch)
    tracks = [track.id for track in store.history.all_tracks()]
    assert len(tracks) == len(visits) == len(Backlog(store.history))
    assert not store.vectors.get(MODEL, tracks)
    upserts.away = False
    upserts.go.set()
    with matcher_of(store) as matcher:
        for batch in batches:
            matcher.handle(batch)
        assert not matcher.runs
        assert set(store.vectors.get(MODEL, tracks)) == set(tracks)
    assert not len(Backlog(store.history))


def test_live_cameras_go_on_through_an_outage_with_their_backlog_in_redis(store, upserts, monkeypatch):
    monkeypatch.setattr(long_term, "MOST_WAITING_ROWS", 5)
    monkeypatch.setattr(long_term, "MOST_WAITING_READS", 1)
    upserts.away = True
    with gallery_of(store, live=True) as (writer, gallery):
        for serial in range(50):
            commit(writer, gallery, {serial: EMBEDDINGS[serial], 0: EMBEDDINGS[100 + serial]}, wait=False)
        assert gallery._waiting_rows() < 7 and len(Backlog(store.history)) == 50
        hits, refused = (gallery.search(EMBEDDINGS[[49, 149]], 1, 99) for _ in range(2))
        assert "too far behind" in str(refused.exception(0))
        assert upserts.begun.wait(PATIENCE) and not hits.done()
        upserts.go.set()
        upserts.away = False
        assert hits.result(PATIENCE) == [[name(49)], [name(0)]]
    assert len(indexed(store, range(50))) == 50 and not len(Backlog(store.history))


def test_recordings_wait_when_the_backlog_is_full(store, upserts, monkeypatch):
    monkeypatch.setattr(long_term, "MOST_WAITING_ROWS", 2)
    with gallery_of(store) as (writer, gallery):
        commit(writer, gallery, dict(enumerate(EMBEDDINGS[:2])))
        threading.Timer(0.2, upserts.go.set).start()
        commit(writer, gallery, {2: EMBEDDINGS[2]})
        assert indexed(store, [0, 1]) == [0, 1]


def test_a_live_gallery_starts_an_embedded_milvus_that_has_died(tmp_path):
    with SiteStore(tmp_path / "store", Site()) as store, gallery_of(emptied(store), live=True) as (writer, gallery):
        commit(writer, gallery, {1: EMBEDDINGS[1]})
        gallery.indexed().result(PATIENCE)
        psutil.Process(int((store.folder / "run" / "milvus.pid").read_text())).kill()
        commit(writer, gallery, {2: EMBEDDINGS[2]})
        assert gallery.search(EMBEDDINGS[1:3], 1, 9).result(PATIENCE) == [[name(1)], [name(2)]]


@pytest.mark.parametrize("crash", [False, True])
def test_forget_reaches_the_backlog_and_no_late_upsert_undoes_it(store, upserts, crash):
    upserts.away = True
    with Writer(store.history) as writer:
        matcher = MatcherStage(store, writer, live=True)
        for batch in crowd.in_order(crowd.batches(crowd.corridor(2))):
            matcher.handle(as_live(batch))
            matcher.tick()
        matcher.finish()
        rows = {track: row for page in Backlog(store.history).read(writer.commits) for track, row in page.items()}
        gone, kept = ([track.id for track in store.history.tracks_of(identity)] for identity in (1, 2))
        traces = [*map(str.encode, gone), *(rows[track].vector for track in gone)]
        assert found_of(traces, store) == traces
        asking = threading.Thread(target=Store(store).forget, args=[1])
        asking.start()
        while store.history.resolve(1):
            matcher.serve_commands()
        assert len(Backlog(store.history)) == len(kept)
        if crash:
            matcher.long_term.close(finish=False)
        upserts.go.set()
        upserts.away = False
        if not crash:
            asking.join(PATIENCE)
    asking.join(PATIENCE)
    with gallery_of(store) as (_, gallery):
        assert set(gallery.vectors(gone + kept).result()) == set(kept)
    assert not asking.is_alive() and not found_of(traces, store)


def test_an_expiry_that_a_crash_left_in_the_backlog_is_carried_out(store):
    with gallery_of(store) as (writer, gallery):
        commit(writer, gallery, dict(enumerate(EMBEDDINGS[:2])))
        gallery.drain()
        writer.commit(MODEL, Changes(erasure=Erasure([record(0)], expired=[name(0)])))
    with gallery_of(store) as (_, gallery):
        assert list(gallery.vectors([name(0), name(1)]).result()) == [name(1)]
    assert not len(Backlog(store.history))


def test_a_stale_matchers_upsert_does_not_bring_back_what_its_successor_erased(store, upserts):
    with pytest.raises(BusyError), gallery_of(store) as (stale, gallery):
        commit(stale, gallery, dict(enumerate(EMBEDDINGS[:2])))
        assert upserts.begun.wait(PATIENCE)
        stale._lease.close()  # As if its lease had run out.
        with Writer(store.history) as successor:
            successor.commit(MODEL, Changes(erasure=Erasure([record(0)])))
        upserts.go.set()
    assert indexed(store, [0, 1]) == [1]
    assert len(Backlog(store.history)) == 1
