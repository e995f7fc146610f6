"""Scores an embedder on a data set."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from crosscam.engines.engine import CORES, compute_pool
from crosscam.errors import InputError
from crosscam.runtime.embedder import Embedder
from crosscam.trainer.datasets import Dataset, Sample
from crosscam.trainer.ranking import Ranking, check_protocol, rank, squared_distances
from crosscam.trainer.reranking import reranked_distances


def evaluate(
    dataset: Dataset, embedder: Embedder, rerank: bool = False, report: Callable[[float], None] = lambda _: None
) -> Ranking:
    """`report` gets the share of the pictures that is embedded, from 0 to 1."""
    if not dataset.query or not dataset.gallery:
        raise InputError(f"{dataset.folder} has no {'gallery' if dataset.query else 'queries; name some with --query'}")
    check_protocol(dataset.query, dataset.gallery)
    samples, vectors = list(dict.fromkeys([*dataset.query, *dataset.gallery])), {}
    for done, (sample, vector) in enumerate(zip(samples, _embed(samples, embedder), strict=True), 1):
        if vector is not None:
            vectors[sample] = vector
        report(done / len(samples))
    queries, gallery = ([each for each in part if each in vectors] for part in (dataset.query, dataset.gallery))
    check_protocol(queries, gallery)
    distances = reranked_distances if rerank else squared_distances
    return rank(
        distances(*(np.array([vectors[each] for each in part]) for part in (queries, gallery))), queries, gallery
    )


def _embed(samples: Sequence[Sample], embedder: Embedder) -> Iterator[np.ndarray | None]:
    def embed(sample: Sample) -> np.ndarray | None:
        return None if (crop := sample.read()) is None else embedder.embed(crop)

    # In batches, so that an interruption waits for little.
    for start in range(0, len(samples), batch := 16 * CORES):
        yield from compute_pool().map(embed, samples[start : start + batch])
