"""Changing a store's model, with two real embedders."""

import threading
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

import crosscam
from crosscam.config import Site
from crosscam.errors import InputError, NotFoundError
from crosscam.matcher.indexing import Indexing
from crosscam.matcher.starting import load_matcher
from crosscam.messages import Crop
from crosscam.runtime.site_models import SiteModels
from crosscam.store.versions import Versions
from crosscam.store.writer import Writer
from tests.support import crowd, film
from tests.support.stores import without_a_model
from tests.support.weights import require

OLD, NEW = (f"person-reidentification-retail-{number}" for number in ("0287", "0286"))
VISITS = [crowd.Visit(each.person, each.camera, each.start, seconds=6.5) for each in crowd.corridor(5)]


def picture(visit, random):
    colours = np.random.default_rng(visit.person).integers(256, size=(4, 1, 3), dtype=np.uint8)
    stripes = cv2.resize(colours, (64, 128), interpolation=cv2.INTER_NEAREST)
    return cv2.imencode(".jpg", cv2.add(stripes, random.integers(12, size=stripes.shape, dtype=np.uint8)))[1].tobytes()


@pytest.fixture(scope="module")
def embedders():
    require(OLD, NEW)
    return SiteModels(OLD)


@pytest.fixture(scope="module")
def batches(embedders):
    """All embedded by the old model, as by a worker that never hears of the change."""
    random = np.random.default_rng(0)

    def pictured(segment):
        return replace(segment, crops=[Crop(segment.start, picture(VISITS[int(segment.name)], random))])

    made = [
        replace(each, segments=list(map(pictured, each.segments))) for each in crowd.in_order(crowd.batches(VISITS))
    ]
    return embedders.load(embedders.chosen).embed_batches(made)


@pytest.fixture
def store(servers):
    return without_a_model(servers)


@contextmanager
def matcher_of(store, embedders):
    with Writer(store.history) as writer:
        yield load_matcher(store, writer, embedders, Site(), live=True)


def feed(matcher, batches):
    for batch in batches:
        matcher.handle(batch)
        matcher.tick()
        matcher.commit()


def feed_until_someone_is_in_view(matcher, store, batches, at_least):
    """Returns the batches that are left."""
    feed(matcher, batches[:at_least])
    batches = batches[at_least:]
    while not any(track.open for track in store.history.all_tracks()):
        feed(matcher, [batches.pop(0)])
    return batches


def await_model(matcher, model):
    deadline = time.monotonic() + 120
    while matcher.model != model and time.monotonic() < deadline:
        matcher.follow_promotions()
        time.sleep(0.01)
    assert matcher.model == model


def identities(store):
    return {track.name: track.identity for track in store.history.all_tracks()}


def assert_whole(store, embedder):
    """Everyone is linked, and each track's vector is that model's embedding of all of its crops."""
    tracks = list(store.history.all_tracks())
    assert crowd.grouping(tracks) == crowd.true_grouping(VISITS)
    vectors = store.vectors.get(embedder.card.name, [track.id for track in tracks])
    for track in tracks:
        expected = np.mean(embedder.embed_stored(each.crops[0].image for each in store.segments(track.id)), 0)
        np.testing.assert_allclose(vectors[track.id], expected, atol=1e-4)


def test_people_keep_their_identities_through_a_promotion_and_a_roll_back(store, embedders, batches):
    api = crosscam.Store(store)
    with matcher_of(store, embedders) as matcher:
        later = feed_until_someone_is_in_view(matcher, store, batches, 8)
        before = identities(store)
        assert api.promote(NEW).state == "changing to"
        await_model(matcher, NEW)
        assert identities(store) == before
        assert not store.history.matcher_state(OLD, "memory")
        later = feed_until_someone_is_in_view(matcher, store, later, 6)
        assert api.roll_back().version == 1
        await_model(matcher, OLD)
        feed(matcher, later)
    assert all(identities(store)[name] == identity for name, identity in before.items() if identity)
    assert_whole(store, embedders.current())
    assert [(each.model, each.state) for each in api.versions()] == [(OLD, "in use"), (NEW, "available")]


@pytest.mark.parametrize("failing", ["vectors.upsert", "vectors.delete", "writer.commit"])
def test_a_matcher_that_dies_during_the_change_is_followed_by_one_that_finishes_it(
    store, embedders, batches, failing, monkeypatch
):
    with matcher_of(store, embedders) as matcher:
        later = feed_until_someone_is_in_view(matcher, store, batches, 8)
        crosscam.Store(store).promote(NEW)
        owner, method = failing.split(".")
        owner = store.vectors if owner == "vectors" else matcher._writer
        real = getattr(owner, method)

        def dies_afterwards(model, content, **options):
            real(model, content, **options)
            if method == "delete" or model == NEW:
                raise SystemExit

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(owner, method, dies_afterwards)
            await_model(matcher, NEW)
    with matcher_of(store, SiteModels(OLD)) as matcher:  # The same --reid as before does not undo the promotion.
        feed(matcher, batches[: -len(later)])
        await_model(matcher, NEW)
        feed(matcher, later)
        matcher.long_term.drain()
        assert_whole(store, matcher._models.current())


def test_a_model_that_cannot_be_loaded_loses_its_promotion(store, embedders, batches, caplog):
    versions = Versions(store.history)
    with matcher_of(store, embedders) as matcher:
        versions.promote(versions.add("own-1", "/no/such/model.onnx"))
        while versions.wanted().model != OLD:
            matcher.follow_promotions()
        feed(matcher, batches)
    assert "/no/such/model.onnx" in caplog.text
    assert_whole(store, embedders.current())


def test_with_no_matcher_running_the_commands_make_the_change_themselves(store, embedders, batches):
    with matcher_of(store, embedders) as matcher:
        feed(matcher, batches)
    api = crosscam.Store(store)
    with pytest.raises(InputError, match="no earlier model"):
        api.roll_back()
    with pytest.raises(NotFoundError, match="no version 7"):
        api.promote(7)
    assert film.cli("promote", "0286", "--store", store.folder).stdout == "Version 2 is in use.\n"
    assert_whole(store, SiteModels().follow(store))
    assert api.roll_back().state == "in use"


def test_a_lost_collection_is_rebuilt_while_linking_goes_on(store, embedders, batches, monkeypatch):
    with matcher_of(store, embedders) as matcher:
        feed(matcher, batches[: len(batches) * 2 // 3])
    earliest, go, embed = next(store.history.all_tracks()), threading.Event(), Indexing._embed
    vector = store.vectors.get(OLD, [earliest.id])[earliest.id]
    store.vectors.drop(OLD)
    monkeypatch.setattr(Indexing, "_embed", lambda *arguments: go.wait(120) and embed(*arguments))
    with matcher_of(store, embedders) as matcher:
        hits = matcher.long_term.search(vector[None], 1, earliest.serial)
        feed(matcher, batches)
        matcher.long_term.drain()
        assert store.history.count_tracks() == len(VISITS)
        assert matcher.runs and not hits.done() and not store.history.fact("indexed")
        go.set()
        assert hits.result(120) == [[earliest.id]]
    assert store.history.fact("indexed")
    assert_whole(store, embedders.current())
