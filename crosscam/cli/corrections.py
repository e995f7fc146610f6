"""The commands that correct identities."""

from typing import TYPE_CHECKING, Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, SinceOption, StoreOption, UntilOption, open_store
from crosscam.cli.printing import print_json, say
from crosscam.errors import InputError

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
    tracks: Annotated[list[str], typer.Argument(metavar="TRACK...", help="As `crosscam history` lists them.")],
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
    correction: Annotated[
        int | None, typer.Argument(min=1, max=2**31, help="Its number. The default is the latest.")
    ] = None,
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
    """Link the stored tracks afresh, with all that is now known. Corrections stay."""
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


COMMANDS = (merge, split, confirm, undo, relink)
