"""Corrections, holds and erasures as they affect each other, and commands whose facts change while they wait."""

import contextlib
import os
import signal
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import crosscam
from crosscam.cli import decisions as commands
from crosscam.cli.app import app
from crosscam.client import Store, decisions
from crosscam.errors import InputError, NotFoundError
from crosscam.matcher.abandoned import waiting_for
from crosscam.matcher.erasing import erase_tracks
from crosscam.matcher.saved_state import restore_linker, take_changes
from crosscam.messages import Command
from crosscam.store.events import EventStream
from crosscam.store.history import History
from crosscam.store.scrubbing import Scrubber
from crosscam.store.writer import Writer
from tests.matcher.test_linker import events, records
from tests.support import crowd
from tests.support.crowd import Visit, filmed, filmed_batches
from tests.support.servers import wait_for
from tests.support.stores import as_live, emptied, feed, matcher_of


@pytest.fixture
def api(store):
    """Identities 1 to 4 pass three cameras. Identity 1 has the tracks "0" to "2", and so on."""
    feed(store, crowd.in_order(crowd.batches(crowd.corridor(4))))
    return Store(store)


@contextlib.contextmanager
def served_at_once(store, monkeypatch):
    """One matcher answers every command in the caller's thread, and the disks are not scrubbed. That is far quicker."""
    with matcher_of(store) as matcher, monkeypatch.context() as patch:
        queue = store.history.send
        patch.setattr(store.history, "send", lambda command: (queue(command), matcher.serve_commands()))
        patch.setattr(Scrubber, "tracks_remain", lambda _: False)
        patch.setattr(Scrubber, "finish_log", lambda _: None)
        patch.setattr(Scrubber, "listed_tracks", lambda _: [])
        yield matcher


def sizes(api):
    return {each.identity: each.tracks for each in api.identities()}


def cases(api):
    return {identity: sorted(hold.reason for hold in own) for identity, own in api.holds().items()}


def overtaken(monkeypatch, action):
    """Does something after the next command has been prepared, and before it is queued."""
    send = decisions.send

    def late(*arguments):
        monkeypatch.setattr(decisions, "send", send)
        action()
        return send(*arguments)

    monkeypatch.setattr(decisions, "send", late)


def test_no_undo_brings_back_an_erased_identity_or_takes_back_an_earlier_correction_in_its_place(api):
    api.merge(3, 4)
    split = api.split(1, ["2"])
    api.forget(1)
    for number in (None, split.correction):
        with pytest.raises(NotFoundError, match="has been erased"):
            api.undo(number)
    assert sizes(api) == {2: 3, 3: 6, split.identity: 1}
    assert [each.state for each in api.corrections().items] == ["lapsed", "standing"]


def test_a_track_whose_latest_correction_has_lapsed_leaves_no_copy_in_an_earlier_one(api, store):
    between = api.split(1, ["1", "2"]).identity
    last = api.split(between, ["2"]).identity
    api.forget(between)
    api.forget(last)
    assert [each.before for each in store.history.all_corrections()] == [[], []]


def test_no_undo_brings_back_what_retention_or_an_earlier_release_erased(api, store):
    whole, partly = api.split(1, ["2"]), api.split(2, ["5"])
    with Writer(store.history) as writer:
        linker = restore_linker(store.history)
        erase_tracks(
            linker, store.history, [each for each in records(store) if each.name in ("0", "1", "4")], "expired"
        )
        writer.commit(crowd.MODEL, take_changes(linker))
    with pytest.raises(NotFoundError, match="identity 1 is erased"):
        api.undo(whole.correction)
    api.undo(partly.correction)
    assert [(each.track, each.link) for each in api.history(2)] == [("3", None), ("5", None)]


def test_the_reasons_of_others_do_not_say_where_an_erased_person_was(api):
    assert api.history(1)[1].link.travel_from == "a"
    api.forget(api.split(1, ["0"]).identity)
    assert [each.link and each.link.travel_from for each in api.history(1)] == [None, "b"]


@pytest.mark.parametrize("reopened", [True, False])
def test_a_command_whose_sender_was_killed_is_dropped_and_logged(api, store, reopened):
    script = "import sys, crosscam; crosscam.open_store(sys.argv[1]).forget(3)"
    with Writer(store.history), subprocess.Popen([sys.executable, "-c", script, store.folder]) as sender:
        try:
            wait_for(store.history.next_command, "the command", 60)
        finally:
            sender.send_signal(signal.SIGKILL)
    if reopened:
        crosscam.open_store(store.folder).close()
        assert not store.history.next_command()
    api.hold(1, "a case")
    assert sizes(api)[3] == 3
    assert [(each.action, each.identities) for each in api.audit().items] == [("hold", (1,)), ("drop", (3,))]


def test_opening_the_store_leaves_a_command_whose_sender_waits(api, store):
    command = Command("waiting", "hold", (1,), reason="a case")
    with waiting_for(store.history, command):
        store.history.send(command)
        api.catch_up()
        assert store.history.next_command() == command


@pytest.mark.parametrize("kind", ["video", "live"])
def test_a_confirmed_track_is_still_cut_where_the_tracker_switches(store, kind):
    random = np.random.default_rng(0)
    one, other = 8 * np.eye(2, crowd.DIMENSIONS)
    feed(store, crowd.in_order(crowd.batches([Visit(10 + n // 2, "bc"[n % 2], n - 100) for n in range(40)])))
    batches = filmed_batches(
        [filmed("s", 0, 0, 2, 0, crops=[crowd.crop(time, one, random) for time in (0, 1)], closed=True)],
        [filmed("t", 0, 3, 5, 0, crops=[crowd.crop(time, one, random) for time in (3, 4)])],
        [filmed("t", 1, 5.1, 6, 0)],
        [filmed("t", 2, 6.1, 9, 0, crops=[crowd.crop(8, other, random)], switch_candidates=[(6.45, 3.0)])],
    )
    batches = list(map(as_live, batches)) if kind == "live" else batches
    with matcher_of(store) as matcher:
        for batch in batches[:3]:
            matcher.handle(batch)
            matcher.tick()
        matcher.commit()
    done = Store(store).confirm(records(store)[-1].id)
    feed(store, batches)
    confirmed, stranger = records(store)[-2:]
    assert (confirmed.end, confirmed.identity, confirmed.correction) == (6.4, done.identity, done.correction)
    assert (stranger.start, stranger.identity == done.identity) == (6.5, False)


@pytest.mark.parametrize("held", [1, 2])
@pytest.mark.parametrize("recorded", [True, False], ids=["today", "by an earlier release"])
def test_undoing_a_merge_takes_the_hold_off_the_stranger(api, store, held, recorded):
    api.hold(held, "a case")
    number = api.merge(1, 2).correction
    if not recorded:
        earlier = msgspec.to_builtins(store.history.correction(number))
        del earlier["loans"]
        store.history.redis.hset(store.history.key("corrections"), number, msgspec.json.encode(earlier))
    api.hold(1, "both")
    api.undo()
    assert cases(api) == {held: ["a case", "both"], 3 - held: ["both"]}
    assert ("release" in [each.action for each in api.audit().items]) == (held == 2)


def test_a_hold_stays_while_another_merge_still_accounts_for_it(api):
    api.hold(2, "a case")
    apart = api.split(2, ["5"]).identity
    first, second = api.merge(1, 2), api.merge(1, apart)
    api.undo(first.correction)
    assert list(api.holds()) == [1, 2]
    api.undo(second.correction)
    assert list(api.holds()) == [2, apart]


@pytest.mark.parametrize("asked", [1, 2])
def test_an_erasure_is_refused_if_a_merge_overtakes_it(api, monkeypatch, asked):
    overtaken(monkeypatch, lambda: api.merge(1, 2))
    with pytest.raises(InputError, match="has changed"):
        api.forget(asked)
    assert sizes(api)[1] == 6


def test_a_release_lifts_no_hold_that_its_sender_could_not_know_of(api, monkeypatch):
    api.hold(2, "first")
    overtaken(monkeypatch, lambda: api.hold(2, "second"))
    with pytest.raises(InputError, match="has changed"):
        api.release(2)
    api.hold(1, "third")
    api.merge(1, 2)
    with pytest.raises(InputError, match="other holds"):
        api.release(2)
    assert cases(api) == {1: ["first", "second", "third"]}


def test_a_new_sighting_stops_only_an_erasure_that_was_confirmed_without_it(store, monkeypatch):
    batches = crowd.in_order(crowd.batches([*crowd.corridor(3), Visit(0, "a", 100), Visit(0, "b", 120)]))
    feed(store, [batch for batch in batches if batch.time < 100])
    api = Store(store)
    with pytest.raises(InputError, match="has changed"):
        overtaken(monkeypatch, lambda: feed(store, batches[:-1]))
        api.forget(1, etag=api.etag(1))
    overtaken(monkeypatch, lambda: feed(store, batches))
    assert api.forget(1).tracks == 5
    assert {each.track for each in events(store) if each.track} == {each.id for each in records(store)}


@pytest.mark.parametrize("merging", [True, False])
def test_the_command_line_erases_only_what_it_asked_about(api, store, monkeypatch, merging):
    monkeypatch.setattr(commands, "sys", type("Terminal", (), {"stdin": type("Input", (), {"isatty": lambda: True})}))
    monkeypatch.setattr(commands.typer, "confirm", lambda *_, **__: merging and api.merge(1, 2))
    result = CliRunner().invoke(app, ["forget", "2", "--store", str(store.folder)])
    assert ("has changed" in str(result.exception), sizes(api)[1]) == ((True, 6) if merging else (False, 3))
    assert 2 not in sizes(api)


def test_the_matcher_reads_no_whole_list_to_erase_or_to_change_a_hold(api, store, monkeypatch):
    history = store.history
    aside, queue = history.key("expiring", "held"), history.key("expiring", "tracks")
    for identity in (3, 4):
        api.hold(identity, "a case")
        history.redis.zadd(aside, dict.fromkeys(history.track_ids_of(identity), 5))
    api.release(3)
    assert (history.redis.zcard(aside), history.redis.zmscore(queue, history.track_ids_of(3))) == (3, [5] * 3)

    def forbid_scans():
        for name in ("merged_into", "all_progress", "all_corrections"):
            monkeypatch.delattr(History, name)
        monkeypatch.setattr(EventStream.all, "__defaults__", None)

    api.merge(1, 2)
    overtaken(monkeypatch, forbid_scans)
    assert api.forget(1).merged == [2]


@pytest.mark.parametrize(("live", "with_view"), [(False, True), (True, True), (True, False)])
def test_an_erased_track_is_recognised_until_it_has_ended_and_no_longer(store, monkeypatch, live, with_view):
    crops = [crowd.crop(time, crowd.embedding(0), np.random.default_rng(0)) for time in (0, 1)]
    own = [[filmed("t", 0, 0, 2, 0, crops=crops)], [filmed("t", 1, 2.1, 3, 0)], [filmed("t", 2, 3.1, 99, 0)]]
    others = [[filmed(time, 0, time, time + 1, 900, closed=True)] for time in (101, 170)]
    batches = filmed_batches(*own, [filmed("t", 3, 99.1, 100, 0, closed=True)], *others)
    batches, history = list(map(as_live, batches)) if live else batches, store.history
    with served_at_once(store, monkeypatch) as matcher:
        for batch in batches[:2]:
            matcher.handle(batch)
            matcher.tick()
        matcher.commit()
        Store(store).forget(1)
    if not with_view:
        history.redis.delete(history.key("forgotten", "views"))
    kept = []
    for part in (batches[:3], batches[:4], batches):
        feed(store, part)
        kept.append(len(history.forgotten()))
    assert (kept, [each.start for each in records(store)]) == ([1, live, 0], [101, 170])
    assert not history.redis.keys(history.key("forgotten*"))


ACTIONS = (
    ["merge"] * 3 + ["split"] * 3 + ["undo"] * 4 + ["hold", "hold", "forget", "forget", "release", "confirm", "relink"]
)


@settings(max_examples=int(os.environ.get("CROSSCAM_FUZZ_ROUNDS", "12")))
@given(st.randoms(use_true_random=True))
def test_no_mix_of_decisions_brings_anyone_back_or_loses_a_hold(servers, monkeypatch, random):
    store = emptied(servers)
    # Every track has a camera of its own, so a camera's name in any reason tells which sighting it describes.
    visits = [Visit(each.person, f"{each.camera}{each.person}", each.start) for each in crowd.corridor(4)]
    feed(store, crowd.in_order(crowd.batches(visits)))
    api, history = Store(store), store.history
    everyone, erased_numbers, covered = {each.id: each for each in records(store)}, set(), {}
    with served_at_once(store, monkeypatch) as matcher:
        matcher.long_term.drain()
        for step in range(25):
            if not (people := list(history.identities())):
                break
            action, identity, before = random.choice(ACTIONS), random.choice(people), cases(api)
            own = history.track_ids_of(identity)
            with contextlib.suppress(InputError, NotFoundError):
                match action:
                    case "merge":
                        number = api.merge(identity, random.choice(people)).correction
                        if random.random() < 0.3:
                            api.undo(number)
                            assert cases(api) == before, "a merge and its undo leave the holds as they were"
                    case "split":
                        api.split(identity, random.sample(own, random.randint(1, len(own))))
                    case "confirm":
                        api.confirm(random.choice(own))
                    case "undo":
                        api.undo(random.randint(1, history.count_corrections() + 1))
                    case "relink":
                        api.relink()
                    case "hold":
                        covered[str(step)] = set(own)
                        api.hold(identity, str(step))
                    case "release":
                        api.release(identity)
                        covered |= {case: covered[case] - set(own) for case in before[identity]}
                    case "forget":
                        erased_numbers |= {identity, *api.forget(identity).merged}
                        assert identity not in before
            assert_sound(store, everyone, erased_numbers, covered)


def assert_sound(store, everyone, erased_numbers, covered):
    """`covered` has, for each case, the tracks that it was placed on and that have not been released since."""
    history, held = store.history, cases(Store(store))
    stored = {each.id: each for each in records(store)}
    gone = everyone.keys() - stored.keys()
    copies = [copy for each in history.all_corrections() for copy in each.before]
    assert not any(map(history.resolve, erased_numbers))
    assert not gone & ({each.track for each in events(store)} | {copy.id for copy in copies})
    assert not erased_numbers & {each.identity for each in (*copies, *stored.values())}
    assert not {everyone[track].camera for track in gone} & {each.travel_from for each in (*copies, *stored.values())}
    assert all(case in held.get(stored[track].identity, ()) for case, tracks in covered.items() for track in tracks)
    living = {each.identity for each in stored.values()}
    assert held.keys() <= living == set(history.identities()) and int(history.fact("people")) == len(living)
    assert {each.track: each.identity for each in events(store) if each.track} == {
        track: each.identity for track, each in stored.items()
    }
