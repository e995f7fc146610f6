"""The commands that train and evaluate models, and those that choose which one a store uses."""

import logging
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crosscam.cli.options import DEFAULT_STORE, JsonOption, StoreOption, open_store
from crosscam.cli.printing import print_json, print_table, progress_bar, say
from crosscam.errors import InputError
from crosscam.extras import require
from crosscam.trainer import TRAINING_PACKAGES

if TYPE_CHECKING:
    from crosscam.engines.cache import Cache
    from crosscam.results import ModelVersion

log = logging.getLogger(__name__)

DatasetArgument = Annotated[
    Path, typer.Argument(metavar="DATASET", help="Market-1501, MSMT17, Duke or Occluded-REID, or a folder per person.")
]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto uses a GPU if there is one.")]
CacheOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Caches body fits and embeddings between runs. [default: in the user's cache]"),
]


def train(
    dataset: DatasetArgument,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write, which --reid then takes.")],
    recipe: Annotated[
        str,
        typer.Option(metavar="NAME|FILE", help="mv-reid, mv-reid-paper, multi-attention or multi-attention-paper."),
    ] = "mv-reid",
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe. Repeatable.")
    ] = None,
    device: DeviceOption = "auto",
    cache: CacheOption = None,
    json: JsonOption = False,
) -> None:
    """Train a re-identification model on labelled crops.

    To resume, run the same command again.
    """
    require("train", *TRAINING_PACKAGES)
    from crosscam.trainer.datasets import read_dataset
    from crosscam.trainer.recipe import load_recipe

    chosen, found = load_recipe(recipe, changes or ()), read_dataset(dataset)
    if not found.train:
        raise InputError(f"{found.folder} has no training pictures; its layout is {found.layout}")

    from crosscam.trainer.loop import TrainingProgress
    from crosscam.trainer.training import Training, choose_device

    with progress_bar("Training") as show:

        def report(progress: TrainingProgress) -> None:
            show(progress.share)
            if progress.epoch_ended:
                log.info("%s", progress.line())

        facts = Training(chosen, output, _open_cache(cache), choose_device(device)).run(found.train, report)
    if json:
        return print_json(facts)
    if facts.scores["held_out"]:
        print_table(("Held-out people", "%"), facts.scores["held_out"].items())
    say(f"Wrote {output}. Use it with: crosscam run --reid {output} SOURCE...")


def evaluate(
    dataset: DatasetArgument,
    reid: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The model. [default: 0277]")] = None,
    query: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Queries in place of the data set's.")] = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Use k-reciprocal re-ranking.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the CMC curve and top-ten pictures.")
    ] = None,
    cache: CacheOption = None,
    json: JsonOption = False,
) -> None:
    """Measure a model's single-query mAP and CMC on a data set."""
    from crosscam.models.catalogue import DEFAULT_EMBEDDER, embedder_card
    from crosscam.runtime.embedder import Embedder
    from crosscam.trainer import evaluation
    from crosscam.trainer.datasets import read_dataset

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: the report is an HTML file, so give a name such as report.html")
    found, card = read_dataset(dataset, query), embedder_card(reid or DEFAULT_EMBEDDER)
    with progress_bar("Embedding") as show:
        ranking = evaluation.evaluate(found, Embedder(card, _open_cache(cache)), rerank, show)
    scored = len(ranking.answers)
    if left_out := len(found.query) - scored:
        log.warning("%d queries were left out: unreadable, or with no match from another camera", left_out)
    if json:
        cmc = ranking.cmc.round(2).tolist()
        print_json({**ranking.scores, "queries": scored, "gallery": ranking.gallery_size, "cmc": cmc})
    else:
        row = (*(f"{score:.1f}" for score in ranking.scores.values()), scored, ranking.gallery_size)
        print_table(("mAP", "Rank-1", "Rank-5", "Rank-10", "Queries", "Gallery"), [row])
    if report:
        from crosscam.trainer.report import write_report

        about = {
            "Model": card.reference,
            "Data set": found.folder,
            "Queries": f"{scored:,}" + (f" from {query}" if query else ""),
            "Gallery": f"{ranking.gallery_size:,}",
            "Re-ranked": "yes" if rerank else "no",
        }
        write_report(report, ranking, about)
        log.info("Wrote %s", report)


def _open_cache(path: Path | None) -> "Cache":
    from crosscam.engines.cache import Cache
    from crosscam.models.weights import cache_folder

    return Cache(path or cache_folder("results") / "results.sqlite")


def versions(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """List the store's models, with their lineage and scores."""
    with open_store(store) as opened:
        listed, zone = opened.versions(), opened.zone
    if json:
        return print_json(listed)
    rows = []
    for each in listed:
        added = f"{datetime.fromtimestamp(each.created, zone):%Y-%m-%d %H:%M}"
        scores = ", ".join(f"{name} {both['before']:g} to {both['after']:g}" for name, both in each.scores.items())
        rows.append((each.version, each.model, each.state, each.parent or "", added, scores))
    print_table(("Version", "Model", "State", "Adapted from", "Added", "Scores"), rows)


def promote(
    version: Annotated[str, typer.Argument(metavar="VERSION|NAME|PATH", help="A number, or a model as for --reid.")],
    store: StoreOption = DEFAULT_STORE,
    json: JsonOption = False,
) -> None:
    """Change the store's model, without restarting its services."""
    # A leading zero marks the catalogue's short names, such as 0277.
    numbered = version.isdecimal() and not version.startswith("0")
    with open_store(store) as opened:
        _report(opened.promote(int(version) if numbered else version), json)


def rollback(store: StoreOption = DEFAULT_STORE, json: JsonOption = False) -> None:
    """Go back to the model before the latest promotion."""
    with open_store(store) as opened:
        _report(opened.roll_back(), json)


def _report(version: "ModelVersion", json: bool) -> None:
    if json:
        print_json(version)
    elif version.state == "in use":
        say(f"Version {version.version} is in use.")
    else:
        say(f"The running matcher is changing to version {version.version}; `crosscam versions` shows when it has.")
