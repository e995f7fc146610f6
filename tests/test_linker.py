import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscam.config import Link
from crosscam.matcher import linker as linker_module
from crosscam.store.records import seen_together
from tests import crowd
from tests.crowd import Visit, filmed, filmed_batches

visits = st.lists(
    st.builds(
        Visit, st.integers(0, 4), st.sampled_from("abc"), st.integers(0, 120).map(float), st.sampled_from([0.5, 3, 40])
    ),
    min_size=1,
    max_size=25,
)


def records(linker):
    return sorted(linker.changes.tracks.values(), key=lambda record: record.start)


def linked(some, **options):
    return crowd.link(crowd.in_order(crowd.batches(some, **options)))


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(linker_module, "WINDOW_TRACKS", 3)
    monkeypatch.setattr(linker_module, "MEMORY_TRACKS", 8)
    monkeypatch.setattr(linker_module, "TRACKS_PER_IDENTITY", 2)


@given(visits)
def test_people_seen_together_never_share_an_identity(small_memory, some):
    found = records(linked(some))
    assert len(found) == len(some)
    for identity in {record.identity for record in found}:
        assert identity is not None
        assert not seen_together(record for record in found if record.identity == identity)


@given(visits)
def test_events_replay_to_the_result_and_every_number_resolves(small_memory, some):
    linker = linked(some)
    replayed = {event.track: event.identity for event in linker.changes.events if event.track}
    assert replayed == {record.id: record.identity for record in records(linker)}
    living = set(replayed.values())
    assert linker.counters.people == len(living)
    for identity in range(1, linker.counters.last_identity + 1):
        while identity not in living:
            identity = linker.changes.successors[identity]
    assert all(0 <= record.probability < 1 for record in records(linker) if record.probability is not None)


@pytest.mark.parametrize("people", [1, 2, 30])
def test_everyone_is_followed_along_a_corridor(people):
    some = crowd.corridor(people)
    assert crowd.grouping(records(linked(some))) == crowd.true_grouping(some)


def test_one_person_in_one_camera_is_not_erased_by_what_is_learned():
    some = [Visit(0, "a", 10 * n) for n in range(40)]
    assert len(crowd.grouping(records(linked(some)))) == 1


def test_it_calibrates_for_a_model_that_finds_everyone_alike():
    some = crowd.corridor(30, gap=2)
    linker = linked(some, looks=lambda visit: crowd.look(visit.person) + 2 * crowd.look(999))
    assert crowd.grouping(records(linker)) == crowd.true_grouping(some)


def test_a_cameras_colour_cast_is_learned():
    some = crowd.corridor(40, gap=2)
    linker = linked(some, looks=lambda visit: crowd.look(visit.person) + 1.1 * crowd.look(1000 + ord(visit.camera)))
    assert crowd.grouping(records(linker)) == crowd.true_grouping(some)


def test_a_cameras_bias_follows_nightfall():
    some = [Visit(n, camera, 2 * n) for n in range(600) for camera in "ab"]
    night = crowd.look(999)
    linker = linked(
        some, looks=lambda visit: crowd.look(visit.person) + night * (visit.camera == "a" and visit.person > 200)
    )
    biases = linker.memory.appearance.camera_biases
    assert (biases["a"] - biases["b"]) @ night / np.linalg.norm(night) > 0.45


@pytest.mark.parametrize("offset", [0, 9, -35])
def test_travel_time_tells_twins_apart_whatever_the_clocks_say(offset):
    regulars = [Visit(n, camera, 11 * n + (20 + offset) * step) for n in range(60) for step, camera in enumerate("ab")]
    twins = [
        Visit(100, "a", 700, 1),
        Visit(100, "b", 720 + offset, 1),
        Visit(101, "a", 700.5, 60),
        Visit(101, "b", 777 + offset),
    ]
    linker = linked(regulars + twins, looks=lambda visit: crowd.look(min(visit.person, 100)))
    assert {frozenset({120, 121}), frozenset({122, 123})} <= crowd.grouping(records(linker))


def test_a_stated_minimum_time_forbids_a_link():
    ordered = crowd.in_order(crowd.batches([Visit(0, "a", 0), Visit(0, "b", 10)]))
    assert len(crowd.grouping(records(crowd.link(ordered)))) == 1
    assert len(crowd.grouping(records(crowd.link(ordered, [Link(between=("b", "a"), min_seconds=30)])))) == 2


def test_a_link_records_its_reasons():
    last = records(linked(crowd.corridor(30)))[-1]
    assert (last.travel_from, last.travel_seconds) == ("b", 17)
    assert min(last.travel_odds, last.appearance_odds) > 1
    assert last.probability > 0.9


def test_a_track_is_cut_where_the_tracker_was_in_doubt():
    random = np.random.default_rng(0)
    one, other = 8 * np.eye(2, crowd.DIMENSIONS)
    first, second = [crowd.crop(0, one, random), crowd.crop(1, one, random)], [crowd.crop(5, other, random)]
    before = filmed("t", 0, 0, 2, 0, crops=first)
    after = filmed("t", 1, 2.1, 6, 0, crops=second, closed=True, doubts=[(2.55, 0.5), (3.45, 3.0)])
    earlier = crowd.in_order(crowd.batches([Visit(10 + n // 2, "bc"[n % 2], n - 100) for n in range(40)]))
    linker = crowd.link([*earlier, *filmed_batches([before], [after])])
    assert [(each.start, each.end, each.identity) for each in records(linker)[-2:]] == [(0, 3.4, 21), (3.5, 6, 22)]
    assert sum(len(each.rows()) for own in linker.changes.closed_segments.values() for each in own) == 61


def test_a_fragment_with_no_crop_joins_by_motion_or_stays_unidentified():
    crops = [crowd.crop(1, crowd.look(0), np.random.default_rng(0))]
    whole, follows = filmed("t", 0, 0, 2, 0, crops=crops, closed=True), filmed("u", 0, 2.5, 4, 0, closed=True)
    linker = crowd.link(filmed_batches([whole], [follows], [filmed("v", 0, 4.2, 6, 900, closed=True)]))
    assert [record.identity for record in records(linker)] == [1, 1, None]
    assert linker.counters.people == 1


def test_a_track_that_its_tracker_forgot_is_closed():
    linker = crowd.link(filmed_batches([filmed("t", 0, 0, 2, 0)], [filmed("u", 3, 5, 6, 0)]))
    assert [record.open for record in records(linker)] == [False, True]
