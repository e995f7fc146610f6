"""The commands that list a store's models, and change which one it uses."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from crosscam.cli.printing import print_json, print_table, say

if TYPE_CHECKING:
    from crosscam.results import ModelVersion


def versions(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """List the store's models, with their lineage and scores."""
    from crosscam.client import open_store

    with open_store(store) as opened:
        listed, zone = opened.versions(), opened.zone
    if json:
        return print_json(listed)
    rows = (
        (
            each.version,
            each.model,
            each.state,
            each.parent or "",
            f"{datetime.fromtimestamp(each.created, zone):%Y-%m-%d %H:%M}",
            ", ".join(f"{name} {both['before']:g} to {both['after']:g}" for name, both in each.scores.items()),
        )
        for each in listed
    )
    print_table(("Version", "Model", "State", "Adapted from", "Added", "Scores"), rows)


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION|NAME|PATH", help="A number, or what --reid takes.")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Make a model the store's own. Running services change over without a restart."""
    from crosscam.client import open_store

    # A leading zero marks the catalogue's short names, such as 0277.
    numbered = version.isdecimal() and not version.startswith("0")
    with open_store(store) as opened:
        _report(opened.promote(int(version) if numbered else version), json)


def rollback(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """Go back to the model before the latest promotion."""
    from crosscam.client import open_store

    with open_store(store) as opened:
        _report(opened.roll_back(), json)


def _report(version: "ModelVersion", json: bool) -> None:
    if json:
        print_json(version)
    elif version.state == "in use":
        say(f"Version {version.version} is in use.")
    else:
        say(f"The running matcher is changing to version {version.version}; `crosscam versions` shows when it has.")


COMMANDS = (versions, promote, rollback)
