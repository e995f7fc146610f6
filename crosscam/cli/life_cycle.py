"""The commands that erase, keep and account for what a store holds."""

import sys
from typing import Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption, open_store
from crosscam.cli.printing import print_json, print_table, printable, say
from crosscam.errors import InputError
from crosscam.times import for_people


def forget(
    identity: int,
    store: StoreOption = DEFAULT_STORE,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: JsonOption = False,
) -> None:
    """Erase an identity, and all merged into it, for good."""
    with open_store(store) as opened:
        person = opened.person(identity)
        if not yes:
            if not sys.stdin.isatty():
                raise InputError("nothing undoes an erasure, so without a terminal to ask on it needs --yes")
            seen = f"{person.tracks} sightings in {', '.join(person.cameras)}"
            typer.confirm(printable(f"Erase identity {person.identity}, with {seen}, for good?"), abort=True, err=True)
        done = opened.forget(person.identity)
    if json:
        return print_json(done)
    merged = f", and the numbers merged into it: {', '.join(map(str, done.merged))}" if done.merged else ""
    say(f"Erased identity {done.identity} with its {done.tracks} sightings{merged}.")
    for line in done.disks:
        say(line)
    say("What remains elsewhere:")
    for line in done.elsewhere:
        say(f"- {line}")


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
    """Lift an identity's holds. What is past its retention is then erased."""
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
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest entries.")] = 100,
    json: JsonOption = False,
) -> None:
    """Show who searched, viewed, exported, corrected, held and erased what."""
    entries, cursor = [], None
    with open_store(store) as opened:
        while True:
            page = opened.audit(after=cursor, limit=1000)
            entries += [each for each in page.items if identity is None or identity in each.identities]
            if not (cursor := page.next) or len(entries) >= limit:
                break
        entries, zone = entries[:limit][::-1], opened.zone
    if json:
        return print_json(entries)
    rows = (
        (
            for_people(each.time, zone),
            each.actor,
            each.via,
            each.action,
            " ".join(map(str, each.identities)),
            each.detail,
        )
        for each in entries
    )
    print_table(("When", "Who", "Through", "Action", "Identities", "Detail"), rows)


COMMANDS = (forget, hold, release, holds, audit)
