"""`crosscam relink`, and the relinking of late footage."""

import json
import math

import pytest
from typer.testing import CliRunner

import crosscam
from crosscam.cli.app import app
from crosscam.client import Store
from crosscam.errors import InputError
from crosscam.matcher.relinking import make_plan
from crosscam.matcher.sending import send
from crosscam.messages import Command
from crosscam.store.packing import pack
from crosscam.store.records import Changes
from crosscam.store.writer import Writer
from tests.matcher.test_linker import assert_consistent, records
from tests.support import crowd, tables
from tests.support.crowd import Visit
from tests.support.stores import feed

PEOPLE = 12


@pytest.fixture
def scattered(store):
    """A corridor in which every track has an identity of its own, as the worst linking would leave it."""
    feed(store, crowd.in_order(crowd.batches(crowd.corridor(PEOPLE))))
    changes, number = Changes(), int(store.history.fact("last_identity"))
    for track in records(store):
        changes.gallery[track.id] = None
        if track.camera != "a":
            track.take_reasons(None)
            changes.reassign(track, number := number + 1)
    changes.counters = {"last_identity": number, "people": 3 * PEOPLE}
    with Writer(store.history) as writer:
        writer.commit(crowd.MODEL, changes)
    return store


def identities(store):
    return {int(record.name): record.identity for record in records(store)}


def test_it_mends_the_history_and_old_numbers_keep_resolving(scattered):
    before = identities(scattered)
    done = Store(scattered).relink()
    assert (done.tracks, done.moved, done.identities_before, done.identities) == (36, 24, 36, PEOPLE)
    assert crowd.grouping(records(scattered)) == crowd.true_grouping(crowd.corridor(PEOPLE))
    assert {name: scattered.history.resolve(number) for name, number in before.items()} == identities(scattered)
    assert all(identities(scattered)[3 * person] == before[3 * person] for person in range(PEOPLE))
    assert all(record.probability > 0.9 for record in records(scattered) if record.camera != "a")
    assert sum(flow.moves for flow in Store(scattered).flows()) == 2 * PEOPLE
    assert Store(scattered).audit().items[0].action == "relink"
    assert Store(scattered).relink().moved == 0


def test_a_period_moves_only_its_own_tracks(scattered):
    before = identities(scattered)
    Store(scattered).relink(since=0, until=45)
    outside = [int(record.name) for record in records(scattered) if record.start > 45]
    assert all(identities(scattered)[name] == before[name] for name in outside)
    assert frozenset({0, 1, 2}) in crowd.grouping(records(scattered))


def test_corrections_and_holds_stay(store):
    feed(store, crowd.in_order(crowd.batches([*crowd.corridor(3), Visit(3, "a", 100), Visit(4, "b", 200)])))
    api, before = Store(store), identities(store)
    api.hold(before[3], "a case")
    merged, split = api.merge(before[9], before[10]), api.split(before[0], ["2"])
    corrected = identities(store)
    assert api.relink().moved == 0
    assert (identities(store), list(api.holds())) == (corrected, [before[3]])
    api.undo(split.correction)
    api.undo(merged.correction)
    assert identities(store) == before
    assert_consistent(store)


def test_a_plan_leaves_out_whoever_has_changed_since_and_yields_to_a_correction(scattered):
    api, before = Store(scattered), identities(scattered)
    plan = pack(make_plan(scattered, -math.inf, math.inf))
    api.forget(before[1])
    assert send(scattered, Command("first", "relink", plan=plan)).moved == 22
    assert {frozenset({0}), frozenset({2}), frozenset({3, 4, 5})} <= crowd.grouping(records(scattered))
    plan = pack(make_plan(scattered, -math.inf, math.inf))
    api.merge(before[0], before[2])
    with pytest.raises(InputError, match="a correction was made"):
        send(scattered, Command("second", "relink", plan=plan))


def test_the_command_on_an_empty_period(scattered):
    result = CliRunner().invoke(app, ["relink", "--store", str(scattered.folder), "--since", "5000", "--json"])
    assert json.loads(result.stdout) == {"tracks": 0, "moved": 0, "identities_before": 36, "identities": 36}


def test_footage_that_comes_camera_by_camera_ends_like_one_run(tmp_path):
    """The hall's hours are finalised before the door, which everyone passed first, is known at all."""
    hours = [line._replace(time=line.time + 1200 * int(line.track[1:])) for line in tables.walks(range(20))]
    for camera in ("hall", "door"):
        table, embeddings = tables.write(tmp_path / camera, [line for line in hours if line.camera == camera])
        crosscam.run(table, tmp_path / "store", embeddings=embeddings, start="2026-12-14T09:00")
    with crosscam.open_store(tmp_path / "store") as store:
        journeys = [[seen.track for seen in store.history(each.identity)] for each in store.identities()]
        assert [(each.origin, each.destination) for each in store.learned().routes] == [("door", "hall")]
        assert "relink" in [each.action for each in store.audit().items]
    assert sorted(journeys) == sorted([f"p{person}"] * 2 for person in range(20))
