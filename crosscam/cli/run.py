"""`crosscam run`."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crosscam
from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption
from crosscam.cli.printing import print_json, progress_bar, say

if TYPE_CHECKING:
    from crosscam.running import Summary

log = logging.getLogger(__name__)


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=]SOURCE...", help="Videos, folders of videos or of frames, or a crops.csv."),
    ] = None,
    site: Annotated[Path | None, typer.Option(metavar="FILE", help="A site file; `crosscam init` writes one.")] = None,
    store: StoreOption = DEFAULT_STORE,
    start: Annotated[
        list[str] | None, typer.Option(metavar="[CAMERA=]TIME", help="When the first frame was taken. Repeatable.")
    ] = None,
    reid: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="The embedder. The default is the store's, or Intel's 0277.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Find the people in recordings, and link them across cameras."""
    starts = {camera or None: time for camera, _, time in (each.rpartition("=") for each in start or ())}
    try:
        with progress_bar() as report:
            summary = crosscam.run(sources or (), store, site=site, start=starts, reid=reid, on_progress=report)
    except KeyboardInterrupt:
        log.info("Stopped. What was done is stored; the same command carries on from there.")
        raise
    if json:
        print_json(summary)
    else:
        _print_summary(summary)


def _print_summary(summary: "Summary") -> None:
    if summary.frames:
        say(
            f"Read {summary.frames:,} frames in {summary.seconds:.1f} s "
            f"({summary.frames_per_second:,.0f} a second, after {summary.startup_seconds:.1f} s of start-up)."
        )
    if summary.already_stored:
        say(f"{summary.already_stored} of {summary.sources} sources were in the store already.")
    if len(summary.undated) > 1:
        say(f"{', '.join(summary.undated)} have no start time, so they were taken to begin together; --start sets it.")
    say(f"{summary.store} holds {summary.identities:,} identities in {summary.tracks:,} tracks.")
    if summary.identities:
        store = f"--store {shlex.quote(summary.store)}"
        say()
        say("Try next:")
        for command in ("identities", "history 1", "search PICTURE", "export --format video --output annotated"):
            say(f"  crosscam {command} {store}")
