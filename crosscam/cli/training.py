"""`crosscam train` and `crosscam evaluate`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from crosscam.cli.options import JsonOption
from crosscam.cli.printing import print_json, print_table, progress_bar, say
from crosscam.errors import InputError
from crosscam.extras import require
from crosscam.trainer import TRAINING_PACKAGES

if TYPE_CHECKING:
    from crosscam.engines.cache import Cache

log = logging.getLogger(__name__)

DatasetArgument = Annotated[
    Path, typer.Argument(metavar="DATASET", help="Market-1501, MSMT17, Duke or Occluded-REID, or a folder per person.")
]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU if there is one.")]
CacheOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Keeps fits and embeddings for the next time. [default: in the user's cache]"),
]


def train(
    dataset: DatasetArgument,
    output: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder, for --reid.")],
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
    """Train a re-identification model on labelled crops. Run it again to resume."""
    require("train", *TRAINING_PACKAGES)
    from crosscam.trainer.datasets import read_dataset
    from crosscam.trainer.recipe import load_recipe

    chosen, found = load_recipe(recipe, changes or ()), read_dataset(dataset)
    if not found.train:
        raise InputError(f"{found.folder} has no training pictures; its layout is {found.layout}")

    from crosscam.trainer.loop import Progress
    from crosscam.trainer.training import Training, choose_device

    with progress_bar("Training") as show:

        def report(progress: Progress) -> None:
            show(progress.share)
            if progress.epoch_ended:
                log.info("%s", progress.line())

        facts = Training(chosen, output, _open(cache), choose_device(device)).run(found.train, report)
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
    """Measure a model's mAP and CMC on a data set, by the standard single-query protocol."""
    from crosscam.models.catalogue import DEFAULT_EMBEDDER, embedder_card
    from crosscam.runtime.embedder import Embedder
    from crosscam.trainer import evaluation
    from crosscam.trainer.datasets import read_dataset

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: a report is a page, such as report.html")
    found, card = read_dataset(dataset, query), embedder_card(reid or DEFAULT_EMBEDDER)
    with progress_bar("Embedding") as show:
        ranking = evaluation.evaluate(found, Embedder(card, _open(cache)), rerank, show)
    scored = len(ranking.answers)
    if scored < len(found.query):
        log.warning(
            "%d queries were left out: unreadable, or with no match from another camera", len(found.query) - scored
        )
    if json:
        print_json(
            {**ranking.scores, "queries": scored, "gallery": ranking.gallery_size, "cmc": ranking.cmc.round(2).tolist()}
        )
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


def _open(path: Path | None) -> "Cache":
    from crosscam.engines.cache import Cache
    from crosscam.models.weights import cache_folder

    return Cache(path or cache_folder("results") / "results.sqlite")
