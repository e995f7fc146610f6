"""`crosscam demo`."""

import logging
import shlex
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crosscam
from crosscam.cli.options import JsonOption, open_store
from crosscam.cli.printing import print_json, print_table, progress_bar, say
from crosscam.extras import require
from crosscam.trainer import TRAINING_PACKAGES

if TYPE_CHECKING:
    from crosscam.demo.outcome import DemoResult
    from crosscam.results import Sighting

log = logging.getLogger(__name__)

MV_REID = "mv-reid"


def demo(
    output: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder to make. If it holds anything, DIR-2 is made instead.")
    ] = Path("crosscam-demo"),
    reid: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="The embedder. mv-reid first trains a small MV-ReID.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Render a short film of mannequins, track them, and score it."""
    if trains := reid == MV_REID:
        require("train", *TRAINING_PACKAGES)
    from crosscam.demo import film, mv_reid
    from crosscam.demo.models import ready_models
    from crosscam.demo.outcome import FILM_FOLDER, START, STORE_FOLDER, new_folder, outcome_of

    detector, embedder = ready_models(None if trains else reid)
    folder = new_folder(output.expanduser())
    if trains:
        with progress_bar("Training") as report:
            embedder = str(mv_reid.train(folder, embedder, report))
    log.info("Rendering %d s of %d mannequins in three cameras, into %s", film.SECONDS, len(film.CAST), folder)
    videos = film.write_videos(folder / FILM_FOLDER)
    log.info("Tracking them with %s and %s", detector, embedder)
    with progress_bar() as report:
        crosscam.run(videos, folder / STORE_FOLDER, start=START, reid=embedder, detector=detector, on_progress=report)
    log.info("Drawing the boxes on the film")
    with open_store(folder / STORE_FOLDER) as store:
        outcome, zone = outcome_of(store, folder, detector, embedder), store.zone
    if json:
        print_json(outcome)
    else:
        _print_outcome(outcome, zone)


def _print_outcome(outcome: "DemoResult", zone: tzinfo) -> None:
    def describe(sighting: "Sighting") -> str:
        sure = f" ({sighting.link.probability:.0%})" if sighting.link and sighting.link.probability else ""
        return f"{sighting.camera} {datetime.fromtimestamp(sighting.start, zone):%H:%M:%S}{sure}"

    say()
    rows = ((identity, " > ".join(map(describe, journey))) for identity, journey in outcome.journeys.items())
    print_table(("Identity", "Journey, with each link's probability"), rows)
    score, store = outcome.score, f"--store {shlex.quote(outcome.store)}"
    links = f"{score['link_precision']}% of the links across cameras right" if "link_precision" in score else "no links"
    say()
    say(f"Against the film's truth: {score['identities']} identities for {score['people']} people, {links},")
    say(f"and IDF1 {score['idf1']} of 100. Mannequins are easier than real people.")
    say()
    say(f"Watch:             {', '.join(outcome.videos)}")
    say(f"Open the console:  crosscam serve {store}")
    say(f"See the reasons:   crosscam history {next(iter(outcome.journeys), 1)} {store}")
