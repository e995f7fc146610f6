"""The stores, both embedded and as outside servers: Milvus Lite and files, or a Milvus server and S3."""

import time
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import crosscam
from crosscam.client import Store
from crosscam.config import load_site
from crosscam.errors import NotFoundError, StoreError
from crosscam.matcher.stage import GapError
from crosscam.messages import stable_id
from crosscam.store import expiry
from crosscam.store.records import Changes, TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import BusyError, Writer
from tests.support import crowd
from tests.support.crowd import MODEL, Visit
from tests.support.services import PASSWORD, write_site
from tests.support.stores import as_live, emptied, feed, matcher_of


@pytest.fixture(scope="module", params=["embedded", "outside"])
def servers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    outside = request.param == "outside"
    site = write_site(folder, stores=request.getfixturevalue("outside").stores if outside else {})
    with SiteStore(site if outside else folder / "store", load_site(site)) as opened:
        yield opened


def test_vectors_are_upserted_searched_and_deleted(store):
    place = {"timeline": "site", "view": "view", "source": "source"}
    tracks = [
        TrackRecord(
            id=stable_id("vector", n), camera=f'it\'s "{n % 2}"', start=10 * n, end=10 * n + 5, serial=n, **place
        )
        for n in range(6)
    ]
    ids, vectors = [track.id for track in tracks], np.eye(6, crowd.DIMENSIONS, dtype=np.float32)
    store.vectors.upsert(MODEL, zip(tracks, vectors[::-1], strict=True))
    store.vectors.upsert(MODEL, zip(tracks, vectors, strict=True))

    def found(**where):
        return [hit.track for hit in store.vectors.search(MODEL, np.arange(6, 0, -1)[None] @ vectors, 10, **where)[0]]

    assert found() == ids
    assert found(cameras=['it\'s "1"']) == ids[1::2]
    assert found(period=(14, 30)) == ids[1:4]
    assert store.vectors.nearest(MODEL, np.arange(1, 7)[None] @ vectors, 2, 4, ids[3:4]) == [[ids[4], ids[2]]]
    assert np.array_equal(store.vectors.get(MODEL, ids)[ids[2]], vectors[2])
    store.vectors.delete(MODEL, ids[1:])
    store.vectors.compact(MODEL)
    assert found() == ids[:1]
    store.vectors.delete(MODEL, ids)


def test_track_files_are_written_read_and_deleted(store):
    segment = crowd.filmed("one", 0, 0, 1, 0)
    store.files.write({segment.track: [segment]})
    assert store.files.read(segment.track) == [segment]
    store.files.delete([segment.track, stable_id("never written")])
    with pytest.raises(StoreError, match="missing"):
        store.files.read(segment.track)


def test_a_writer_whose_lease_ran_out_is_fenced_off(store):
    history = store.history
    with Writer(history) as stale:
        with pytest.raises(BusyError):
            Writer(history)
        stale.lease._closed.set()  # As if its process had frozen.
        stale.lease._renewing.join()
        history.redis.delete(history.key("writer"))
        with Writer(history) as successor:
            with pytest.raises(BusyError):
                stale.commit(MODEL, Changes(counters={"people": 7}))
            successor.commit(MODEL, Changes())
            history.redis.decr(history.key("commits"))
            with pytest.raises(StoreError, match="lost"):
                successor.commit(MODEL, Changes(counters={"people": 7}))
    assert history.fact("people") is None


def sent(visits):
    streams = crowd.batches(visits)
    return {camera: [replace(batch, sequence=batch.position) for batch in own] for camera, own in streams.items()}


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_a_matcher_that_takes_over_needs_only_the_batches_still_held(servers, seed):
    random, visits = np.random.default_rng(seed), [*crowd.corridor(5), Visit(9, "early", 0)]
    streams, log = sent(visits), []
    while streams := {camera: own for camera, own in streams.items() if own}:
        log.append(streams[random.choice(list(streams))].pop(0))
    store, offset = emptied(servers), 0
    for crash in (*sorted(random.integers(len(log), size=2)), len(log)):
        with matcher_of(store) as matcher:
            for batch in log[offset:crash]:
                matcher.handle(batch)
            matcher.commit()
            held = [log.index(batch) for order in matcher.runs.values() for batch in order.waiting]
            offset = min(held, default=crash)
    assert crowd.grouping(store.history.all_tracks()) == crowd.true_grouping(visits)
    assert store.history.runs()["run"].finished
    with matcher_of(store) as matcher:
        matcher.handle(log[0])
        matcher.commit()
    assert store.history.runs()["run"].finished, "a late copy must not begin the run again"


def test_a_recording_is_not_applied_past_a_gap(store):
    first, _, third, _ = sent([Visit(0, "a", 0), Visit(1, "a", 10)])["a"]
    with matcher_of(store) as matcher:
        matcher.handle(first)
        with pytest.raises(GapError):
            matcher.handle(third)


def test_retention_erases_what_live_cameras_saw_and_keeps_what_files_gave(store, monkeypatch):
    history, api = store.history, Store(store)
    with Writer(history) as writer:
        writer.set_facts({"retention": 3600})
    with matcher_of(store) as matcher:
        for batch in crowd.in_order(crowd.batches([Visit(0, "a", -100), Visit(50, "a", -50)])):
            matcher.handle(batch)
        for batch in crowd.in_order(crowd.batches(crowd.corridor(4))):
            matcher.handle(as_live(batch))
            matcher.tick()
        matcher.finish()
        matcher.expire()
    live = [track for track in history.all_tracks() if track.live]
    kept = {track.id: track.identity for track in history.all_tracks() if not track.live}
    assert (len(live), len(kept)) == (12, 2)
    first, second, *_ = sorted({track.identity for track in live} - set(kept.values()))
    api.merge(first, second)

    monkeypatch.setattr(expiry, "time", types.SimpleNamespace(time=lambda: time.time() + 3601))
    with crosscam.open_store(store.folder) as reopened:
        assert {each.id: each.identity for each in reopened.sightings()} == kept
    with matcher_of(store) as matcher:
        matcher.expire()
    assert set(history.identities()) == set(kept.values())
    assert int(history.fact("people")) == 2
    assert set(store.vectors.get(MODEL, [*kept, *(track.id for track in live)])) == set(kept)
    assert {source.kind for source in history.sources()} == {"crops"}
    assert set(history.matcher_state(MODEL, "memory")) == set(kept)
    assert not history.redis.exists(*(history.key(name) for name in ("successors", "expiring:tracks")))
    dumps = b"".join(key + history.redis.dump(key) for key in history.redis.keys(history.key("*")))
    for track in live:
        assert track.id.encode() not in dumps
        with pytest.raises(StoreError, match="missing"):
            store.files.read(track.id)
    for gone in (lambda: api.history(second), api.undo):
        with pytest.raises(NotFoundError):
            gone()


def test_forget_reaches_every_store_and_says_what_remains(store):
    feed(store, crowd.in_order(crowd.batches(crowd.corridor(2))))
    api = Store(store)
    gone, kept = ([each.id for each in api.history(identity)] for identity in (1, 2))
    done = api.forget(1)
    assert set(store.vectors.get(MODEL, gone + kept)) == {each.id for each in api.sightings()} == set(kept)
    with pytest.raises(StoreError, match="missing"):
        store.files.read(gone[0])
    assert ("versioned bucket" in done.disks[-1]) == bool(store.manifest.s3)
    assert "a.csv, b.csv, c.csv" in done.elsewhere[0]


@pytest.mark.parametrize("part", ["redis", "milvus", "s3"])
@pytest.mark.parametrize("fault", ["password", "certificate"])
def test_an_outside_server_that_is_not_trusted_or_refuses_gives_one_line(part, fault, outside, tmp_path):
    site = write_site(tmp_path, stores=outside.stores)
    with SiteStore(site) as store, pytest.raises(StoreError, match=f"(?i){part}") as raised:
        if fault == "password":
            setattr(store.manifest, part, outside.stores[part].replace("@", "wrong@"))
        else:
            store.manifest.ca_file = None
        with crosscam.store.site_store.store_errors():
            {"redis": store._connect_redis, "milvus": lambda: store.vectors.exists(MODEL)}.get(
                part, lambda: store.files.read("00")
            )()
    assert "\n" not in str(raised.value)
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize("servers", ["outside"], indirect=True)
def test_a_missing_object_is_told_from_a_refusal_without_the_right_to_list(store, monkeypatch):
    feed(store, crowd.in_order(crowd.batches(crowd.corridor(1))))
    missing, kept, _ = (track.id for track in store.history.all_tracks())
    store.files.delete([missing])
    client, denied = store.files._client, {404}
    request = client._make_request

    def like_amazon(*arguments):
        answer, parsed = request(*arguments)
        if answer.status_code in denied:
            answer.status_code, parsed = 403, {"Error": {"Code": "AccessDenied"}}
        return answer, parsed

    monkeypatch.setattr(client, "_make_request", like_amazon)
    assert (store.readable_segments(missing), len(store.readable_segments(kept))) == ([], 2)
    denied.add(200)
    with pytest.raises(StoreError, match="s3:GetObject and s3:ListBucket"):
        store.readable_segments(kept)
