"""The commands that correct, hold and erase identities, and the one that shows the audit log."""

import itertools
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, SinceOption, StoreOption, UntilOption, open_store
from crosscam.cli.printing import print_json, print_table, printable, say
from crosscam.errors import InputError
from crosscam.times import for_people

if TYPE_CHECKING:
    from crosscam.results import Corrected


def merge(
    identities: Annotated[list[int], typer.Argument(metavar="IDENTITY IDENTITY...")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Declare identities to be one person."""
    if len(identities) < 2:
        raise InputError("merge takes two identities or more")
    with open_store(store) as opened:
        _report(opened.merge(*identities), "Merged into", json)


def split(
    identity: int,
    tracks: Annotated[list[str], typer.Argument(metavar="TRACK...", help="Tracks that `crosscam history` lists.")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Move some of an identity's tracks to a new identity."""
    with open_store(store) as opened:
        _report(opened.split(identity, tracks), "Split off as", json)


def confirm(
    track: Annotated[str, typer.Argument(help="Its id, as `crosscam history --json` gives it.")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Declare a track's link to be right."""
    with open_store(store) as opened:
        _report(opened.confirm(track), "Confirmed as", json)


def undo(
    correction: Annotated[int | None, typer.Argument(min=1, max=2**31, help="By default, the latest.")] = None,
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Take back a merge, a split or a confirmation."""
    with open_store(store) as opened:
        done = opened.undo(correction)
    if json:
        return print_json(done)
    say(f"Undid correction {done.correction}.")


def relink(
    since: SinceOption = None, until: UntilOption = None, store: StoreOption = DEFAULT_STORE, json: JsonOption = False
) -> None:
    """Link the stored tracks afresh, and keep the corrections."""
    with open_store(store) as opened:
        done = opened.relink(since=since, until=until)
    if json:
        return print_json(done)
    say(f"Tracks linked afresh: {done.tracks:,}. Of those, with another identity now: {done.moved:,}.")
    say(f"Identities in the store: {done.identities:,}, from {done.identities_before:,}.")


def _report(done: "Corrected", action: str, json: bool) -> None:
    if json:
        return print_json(done)
    say(f"{action} identity {done.identity}. `crosscam undo {done.correction}` takes it back.")


def forget(
    identity: int,
    store: StoreOption = DEFAULT_STORE,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: JsonOption = False,
) -> None:
    """Erase an identity, and all merged into it, for good."""
    with open_store(store) as opened:
        etag, person = None if yes else opened.etag(identity), opened.person(identity)
        if not yes:
            if not sys.stdin.isatty():
                raise InputError("an erasure cannot be undone, and there is no terminal to confirm it on; add --yes")
            seen = f"{person.tracks} sightings in {', '.join(person.cameras)}"
            typer.confirm(printable(f"Erase identity {person.identity}, with {seen}, for good?"), abort=True, err=True)
        done = opened.forget(identity, etag=etag)
    if json:
        return print_json(done)
    merged = f", and the numbers merged into it: {', '.join(map(str, done.merged))}" if done.merged else ""
    say(f"Erased identity {done.identity} with its {done.tracks} sightings{merged}.")
    for line in (*done.disks, "What remains elsewhere:", *(f"- {each}" for each in done.elsewhere)):
        say(line)


def hold(
    identity: int,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the audit log, such as a case's number.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Exempt an identity from retention and erasure."""
    with open_store(store) as opened:
        identity = opened.hold(identity, reason)
    say(f"Identity {identity} is held until `crosscam release {identity}`.")


def release(
    identity: int,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the audit log.")] = "",
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Lift an identity's holds, so that retention applies again."""
    with open_store(store) as opened:
        say(f"Released identity {opened.release(identity, reason)}.")


def holds(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """List the identities that are held."""
    with open_store(store) as opened:
        held, zone = opened.holds(), opened.zone
    if json:
        return print_json(held)
    if not held:
        return say("Nobody is held.")
    rows = (
        (identity, each.placed_on, for_people(each.time, zone), each.actor, each.reason)
        for identity, own in held.items()
        for each in own
    )
    print_table(("Identity", "Placed on", "Since", "By", "Reason"), rows)


def audit(
    store: StoreOption = DEFAULT_STORE,
    identity: Annotated[int | None, typer.Option(metavar="N", help="Only the entries that name this number.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest entries to show.")] = 100,
    json: JsonOption = False,
) -> None:
    """Show who searched, viewed, exported, changed or erased what."""
    from crosscam.client.base import all_items

    with open_store(store) as opened:
        wanted = (each for each in all_items(opened.audit) if identity is None or identity in each.identities)
        entries, zone = list(itertools.islice(wanted, min(limit, sys.maxsize)))[::-1], opened.zone
    if json:
        return print_json(entries)
    rows = []
    for each in entries:
        identities = " ".join(map(str, each.identities))
        rows.append((for_people(each.time, zone), each.actor, each.via, each.action, identities, each.detail))
    print_table(("When", "Who", "Through", "Action", "Identities", "Detail"), rows)
