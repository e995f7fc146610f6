"""How long training waits for its batches.

python -m benchmarks.loading MARKET_FOLDER
"""

import argparse
import dataclasses
import tempfile
import time
from pathlib import Path

import torch
from tabulate import tabulate

from crosscam.engines.cache import Cache
from crosscam.runtime.trained import Preparation
from crosscam.trainer.batches import Batches
from crosscam.trainer.datasets import read_dataset
from crosscam.trainer.loop import Loop, TrainingTask
from crosscam.trainer.losses import Objective
from crosscam.trainer.recipe import load_recipe
from crosscam.trainer.splitting import split
from crosscam.trainer.training import build_network

STEPS = {"mv-reid": 40, "multi-attention": 8}


def measure(market: Path) -> list[tuple[str, str, str]]:
    """An epoch after the first, when fits and frozen embeddings are cached, against one whose batches lie ready."""
    samples, rows = read_dataset(market).train, []
    for name, steps in STEPS.items():
        recipe = load_recipe(name, ["schedule.epochs=1", "data.variants=1"])
        inputs = recipe.inputs(recipe.frozen.model if recipe.frozen else None)
        with tempfile.TemporaryDirectory() as folder:
            prepare = Preparation(inputs, Path(folder), Cache(Path(folder, "cache.sqlite")))
            crops = split(samples, 0, 16).train
            batches = Batches(crops, prepare, recipe)
            ready = [batches(step) for step in range(steps)]
            network = build_network(recipe, prepare.frozen.dimensions if prepare.frozen else 0)
            task = TrainingTask(
                name, Objective(network, recipe.loss, crops.people, ready[0]), batches, steps, recipe.schedule, dict
            )
            _, alone, loaded = (
                _seconds(dataclasses.replace(task, batch=each)) for each in (*[ready.__getitem__] * 2, batches)
            )
        rows.append((f"Training `{name}`, against batches that lie ready", f"{loaded / alone:.2f} times", "near 1"))
    return rows


def _seconds(task: TrainingTask) -> float:
    loop, began = Loop(task, None, torch.device("cpu")), time.monotonic()
    loop.run(lambda _: None)
    return time.monotonic() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("market", type=Path, help="Market-1501's folder")
    print(tabulate(measure(parser.parse_args().market)))
