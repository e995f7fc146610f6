"""The commands that read a store."""

import shlex
import signal
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, SinceOption, StoreOption, UntilOption, open_store
from crosscam.cli.printing import print_json, print_table, say
from crosscam.errors import InputError
from crosscam.times import for_people

if TYPE_CHECKING:
    from crosscam.results import Link

CamerasOption = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this camera. Repeatable.")]
Format = Literal["boxes", "tracks", "mot", "video"]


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
        return print_json(found)
    if not found:
        return say("Nobody was seen.")
    rows = (
        (each.identity, for_people(each.start, zone), for_people(each.end, zone), each.tracks, ", ".join(each.cameras))
        for each in found
    )
    print_table(("Identity", "First seen", "Last seen", "Tracks", "Cameras"), rows)


def history(identity: int, store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """Show where an identity went, with the reasons for each link."""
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
        side = "after" if link.travel_seconds > 0 else "before"
        travel = f"{abs(link.travel_seconds):g} s {side}" if link.travel_seconds else "while in"
        reasons.append(f"{travel} {link.travel_from} (odds x{link.travel_odds:g})")
    runner_up = link.runner_up and f"runner-up {link.runner_up} at {link.runner_up_probability:.1%}"
    reasons.append(runner_up or "no runner-up")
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
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many candidates to list.")] = 10,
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
    rows = []
    for each in found:
        seen = each.sighting
        rows.append((each.identity, f"{each.similarity:.2f}", seen.camera, for_people(seen.start, zone), seen.track))
    print_table(("Identity", "Similarity", "Camera", "At", "Track"), rows)


def export(
    format: Annotated[Format, typer.Option(help="boxes and tracks are a CSV file; mot and video, a file per source.")],
    output: Annotated[Path, typer.Option(metavar="PATH", help="The file, or for mot and video the folder.")],
    store: StoreOption = DEFAULT_STORE,
    identity: Annotated[
        int | None, typer.Option(metavar="N", help="For video: only this person, with all around them blurred.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write the results as CSV, MOT files or annotated video."""
    with open_store(store) as opened:
        written = opened.export(format, output, identity=identity)
    if json:
        return print_json([str(path) for path in written])
    for path in written:
        typer.echo(f"Wrote {path}", err=True)


def learned(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """Show the learned routes, travel times and camera biases."""
    with open_store(store) as opened:
        site = opened.learned()
    if json:
        return print_json(site)
    say(f"Model: {site.model}")
    say(f"Usual similarity: {site.same_person_similarity} for one person, {site.stranger_similarity} for strangers")
    say()
    print_table(("Camera", "Appearance bias"), site.camera_biases.items())
    say()
    rows = []
    for each in site.routes:
        travel = "views overlap" if each.kind == "overlap" else "{1:g} s ({0:g} to {2:g})".format(*each.seconds)
        rows.append((each.origin, each.destination, each.pairs, travel))
    print_table(("From", "To", "Linked pairs", "Travel time"), rows)


def keep_open(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Run this, then stop.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Keep a store's Redis running for redis-cli and other programs."""
    with open_store(store):
        if command:
            try:
                raise typer.Exit(subprocess.run(command, check=False).returncode)
            except OSError as error:
                raise InputError(f"{command[0]}: {error.strerror}") from error
        say(f"Keeping {store} open until Ctrl-C. Try: redis-cli -s {shlex.quote(str(store / 'run' / 'redis.sock'))}")
        signal.pause()
