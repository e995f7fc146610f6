"""What re-ranking and a trained model cost: python benchmarks/reid.py MARKET_FOLDER [--reid PATH...] [--cache FILE]"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np

from crosscam.engines.cache import Cache
from crosscam.models.catalogue import DEFAULT_EMBEDDER, embedder_card
from crosscam.runtime.embedder import Embedder
from crosscam.trainer.datasets import Dataset, read_dataset
from crosscam.trainer.evaluation import evaluate

CROPS = 100


def report_cost(dataset: Dataset, models: list[str]) -> None:
    embedders = [Embedder(embedder_card(model)) for model in (DEFAULT_EMBEDDER, *models)]
    crops = [sample.read() for sample in dataset.query[:: max(1, len(dataset.query) // CROPS)]]
    seconds = np.empty((len(crops), len(embedders)))
    # Interleaved, so that a change in the machine's speed touches all alike.
    for row, crop in enumerate(crops):
        for column, embedder in enumerate(embedders):
            started = time.process_time()
            embedder.embed(crop)
            seconds[row, column] = time.process_time() - started
    medians = np.median(seconds, axis=0)
    for embedder, median in zip(embedders, medians, strict=True):
        print(f"{median / medians[0]:5.2f} x  {1000 * median:5.1f} ms  {embedder.card.reference}")


def report_reranking(dataset: Dataset, cache: Cache) -> None:
    embedder, embedded = Embedder(embedder_card(DEFAULT_EMBEDDER), cache), []
    for rerank in (False, True):
        scores = evaluate(dataset, embedder, rerank, lambda _: embedded.append(time.perf_counter())).scores
        print(f"{'Re-ranked' if rerank else 'Plain'}: {scores}, in {time.perf_counter() - embedded[-1]:.1f} s")
    print(f"Peak memory of the process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path, help="Market-1501's folder")
    parser.add_argument("--reid", nargs="+", help="time these models beside 0277")
    parser.add_argument("--cache", type=Path, help="time re-ranking, keeping the embeddings in this file")
    options = parser.parse_args()
    if not (options.reid or options.cache):
        parser.error("give --reid, --cache or both")
    dataset = read_dataset(options.market)
    if options.cache:
        report_reranking(dataset, Cache(options.cache))
    if options.reid:
        report_cost(dataset, options.reid)


if __name__ == "__main__":
    main()
