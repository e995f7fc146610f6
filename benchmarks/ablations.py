"""Short trainings, scored on people held out of Market-1501's training set.

    python benchmarks/ablations.py MARKET_FOLDER OUTPUT_FOLDER [--only NAME...]

Run it again to resume.
"""

import argparse
from pathlib import Path

from tabulate import tabulate

from crosscam.engines.cache import Cache
from crosscam.trainer.datasets import read_dataset
from crosscam.trainer.recipe import load_recipe
from crosscam.trainer.training import Training, choose_device

# OSNet's weights never saw Market-1501, which cannot be said of 0277's.
OVER_OSNET = [
    "frozen.model=osnet_x1_0_msmt17",
    "frozen.cover_steps=0",
    "data.people=150",
    "views.beta=1.5",
    "data.variants=1",
    "data.batch_crops=4",
    "views.drawn_from=20",
    "schedule.epochs=4",
]
MV_REID = {
    "rgb-only": ["views=", "frozen.adapter=256"],
    "control": ["views.look=crop"],
    "grey": ["views.look=grey"],
    "textured": ["views.look=textured"],
    "wrapped": [],
    "no-grouping": ["views.groups=0"],
    "no-fusion": ["views.fusion=false"],
    "control-no-fusion": ["views.look=crop", "views.fusion=false"],
    "low-beta": ["views.beta=0.5"],
}
SHORTENED = ["data.people=100", "schedule.epochs=2", "backbone.height=64", "backbone.width=32"]
BACKBONES = {
    "multi-attention": [],
    "plain-resnet": [f"backbone.{module}=false" for module in ("cafm", "msfm", "deam", "parts")],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("market", type=Path, help="Market-1501's folder")
    parser.add_argument("output", type=Path, help="a folder for the models and the cache")
    parser.add_argument("--only", nargs="+", choices=[*MV_REID, *BACKBONES])
    options = parser.parse_args()
    runs = {name: ("mv-reid", [*OVER_OSNET, *changes]) for name, changes in MV_REID.items()}
    runs |= {name: ("multi-attention", [*SHORTENED, *changes]) for name, changes in BACKBONES.items()}
    samples, cache, rows = read_dataset(options.market).train, Cache(options.output / "cache.sqlite"), []
    for name in options.only or runs:
        recipe = load_recipe(runs[name][0], ["schedule.checks=1", *runs[name][1]])
        facts = Training(recipe, options.output / name, cache, choose_device("auto")).run(samples)
        rows.append({"run": name, **facts.scores["held_out"]})
    print(tabulate(rows, "keys", floatfmt=".1f"))


if __name__ == "__main__":
    main()
