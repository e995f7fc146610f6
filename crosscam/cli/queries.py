"""The commands that read a store."""

import enum
import shlex
import signal
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crosscam.cli.options import (
    DEFAULT_STORE,
    CamerasOption,
    JsonOption,
    SinceOption,
    StoreOption,
    UntilOption,
    open_store,
)
from crosscam.cli.printing import print_json, print_table, say
from crosscam.errors import InputError
from crosscam.times import for_people

if TYPE_CHECKING:
    from crosscam.results import Link


class Format(enum.StrEnum):
    boxes = "boxes"
    tracks = "tracks"
    mot = "mot"
    video = "video"


def identities(
    store: StoreOption = DEFAULT_STORE,
    camera: CamerasOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    json: JsonOption = False,
) -> None:
    """List who was seen."""
    with open_store(store) as opened:
        found, zone = opened.identities(cameras=camera or (), since=since, until=until), opened.zone
    if json:
        print_json(found)
    elif not found:
        say("Nobody was seen.")
    else:
        rows = (
            (
                each.identity,
                for_people(each.start, zone),
                for_people(each.end, zone),
                each.tracks,
                ", ".join(each.cameras),
            )
            for each in found
        )
        print_table(("Identity", "First seen", "Last seen", "Tracks", "Cameras"), rows)


def history(identity: int, store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """Show where an identity went and when, with the reasons for each link."""
    with open_store(store) as opened:
        sightings, zone = opened.history(identity), opened.zone
    if json:
        return print_json(sightings)
    if sightings and sightings[0].identity != identity:
        say(f"Identity {identity} was merged into {sightings[0].identity}.")
    rows = (
        (each.camera, for_people(each.start, zone), for_people(each.end, zone), each.track, *_explain(each.link))
        for each in sightings
    )
    print_table(("Camera", "From", "To", "Track", "Probability", "Reasons"), rows)


def _explain(link: "Link | None") -> tuple[str, str]:
    if link is None:
        return "", "first seen"
    if link.probability is None:
        return "", f"set by correction {link.correction}"
    reasons = ["movement alone" if link.similarity is None else f"appearance {link.similarity:.2f}"]
    if link.travel_seconds is not None:
        travel = (
            f"{abs(link.travel_seconds):g} s {'after' if link.travel_seconds > 0 else 'before'}"
            if link.travel_seconds
            else "while in"
        )
        reasons.append(f"{travel} {link.travel_from} (odds x{link.travel_odds:g})")
    reasons.append(
        f"runner-up {link.runner_up} at {link.runner_up_probability:.1%}" if link.runner_up else "no runner-up"
    )
    if link.correction:
        reasons.append(f"confirmed by correction {link.correction}")
    return f"{link.probability:.1%}", "; ".join(reasons)


def search(
    image: Annotated[Path, typer.Argument(help="A crop of one person, or a whole picture.")],
    store: StoreOption = DEFAULT_STORE,
    camera: CamerasOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    person: Annotated[int, typer.Option(min=1, help="Which person of several, counted from the largest.")] = 1,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many candidates.")] = 10,
    json: JsonOption = False,
) -> None:
    """Rank the identities that look like the person in a picture."""
    with open_store(store) as opened:
        found = opened.search(image, limit=limit, person=person, cameras=camera or (), since=since, until=until)
        zone = opened.zone
    if json:
        return print_json(found)
    if not found:
        return say("Nobody was seen there and then.")
    x, y, width, height = found[0].box
    say(f"Compared the {width}x{height} pixels at {x},{y}; --person picks someone else in the picture.")
    rows = (
        (
            each.identity,
            f"{each.similarity:.2f}",
            each.sighting.camera,
            for_people(each.sighting.start, zone),
            each.sighting.track,
        )
        for each in found
    )
    print_table(("Identity", "Similarity", "Camera", "At", "Track"), rows)


def export(
    format: Annotated[
        Format, typer.Option(help="boxes and tracks are one CSV file; mot and video, one file a source.")
    ],
    output: Annotated[Path, typer.Option(metavar="PATH", help="The file, or for mot and video the folder.")],
    store: StoreOption = DEFAULT_STORE,
    identity: Annotated[
        int | None, typer.Option(metavar="N", help="For video: only this person, with all around them blurred.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write the results as CSV, MOT files or annotated video."""
    with open_store(store) as opened:
        written = opened.export(format.value, output, identity=identity)
    if json:
        return print_json([str(path) for path in written])
    for path in written:
        typer.echo(f"Wrote {path}", err=True)


def learned(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """Show what has been learned about the site: routes, travel times and the cameras' biases."""
    with open_store(store) as opened:
        site = opened.learned()
    if json:
        return print_json(site)
    say(f"Model: {site.model}")
    say(f"Usual similarity: {site.same_person_similarity} for one person, {site.stranger_similarity} for strangers")
    say()
    print_table(("Camera", "Appearance bias"), site.camera_biases.items())
    say()
    rows = (
        (
            each.origin,
            each.destination,
            each.pairs,
            "views overlap" if each.kind == "overlap" else "{1:g} s ({0:g} to {2:g})".format(*each.seconds),
        )
        for each in site.routes
    )
    print_table(("From", "To", "Linked pairs", "Travel time"), rows)


def keep_open(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Run this, then stop.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Keep a store's Redis running, for redis-cli and other programs."""
    with open_store(store):
        if command:
            try:
                raise typer.Exit(subprocess.run(command, check=False).returncode)
            except OSError as error:
                raise InputError(f"{command[0]}: {error.strerror}") from error
        say(f"Keeping {store} open until Ctrl-C. Try: redis-cli -s {shlex.quote(str(store / 'run' / 'redis.sock'))}")
        signal.pause()


COMMANDS = (identities, history, search, export, learned, keep_open)
