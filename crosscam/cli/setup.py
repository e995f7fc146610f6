"""The commands that prepare a machine or a site."""

import importlib.resources
from pathlib import Path
from typing import Annotated

import typer

from crosscam.cli.options import JsonOption
from crosscam.cli.printing import print_json, print_table, say
from crosscam.errors import InputError


def init(path: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path("site.yaml")) -> None:
    """Write a site file to fill in."""
    import tzlocal

    template = importlib.resources.files(__package__).joinpath("site.yaml").read_text("utf-8")
    try:
        path.touch(0o600, exist_ok=False)  # It may come to hold passwords.
        path.write_text(
            template.replace("timezone: UTC", f"timezone: {tzlocal.get_localzone_name() or 'UTC'}"), "utf-8"
        )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    say(f"Wrote {path}. Use it with: crosscam run --site {path} SOURCE...")


def models(
    fetch: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Download this model and build its engine. Repeatable.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """List the models, their licences, and where their files are."""
    from crosscam.models import catalogue, weights

    for name in fetch or ():
        weights.graph(catalogue.any_card(name))
    listed = [
        {
            "name": card.name,
            "task": card.task,
            "default": card.name in (catalogue.DEFAULT_DETECTOR, catalogue.DEFAULT_EMBEDDER),
            "licence": card.licence,
            "path": str(found) if (found := weights.find(card)) else None,
            "files": card.files,
        }
        for card in catalogue.CATALOGUE.values()
    ]
    if json:
        return print_json(listed)
    rows = (
        (
            each["name"],
            f"{each['task']}{' (default)' if each['default'] else ''}",
            each["licence"],
            each["path"] or "not downloaded",
        )
        for each in listed
    )
    print_table(("Model", "Task", "Licence", "File"), rows)
