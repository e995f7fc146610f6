"""Scores an embedder on a data set."""

from collections.abc import Callable

import numpy as np

from crosscam.engines.engine import map_on_all_cores
from crosscam.errors import InputError
from crosscam.runtime.embedder import Embedder
from crosscam.trainer.datasets import Dataset, Sample
from crosscam.trainer.ranking import Ranking, check_protocol, rank, squared_distances
from crosscam.trainer.reranking import reranked_distances


def evaluate(
    dataset: Dataset, embedder: Embedder, rerank: bool = False, report: Callable[[float], None] = lambda _: None
) -> Ranking:
    """Embeds the data set, and ranks its gallery for each query. `report` gets the progress, from 0 to 1."""
    if not dataset.query or not dataset.gallery:
        raise InputError(f"{dataset.folder} has no {'gallery' if dataset.query else 'queries; name some with --query'}")
    check_protocol(dataset.query, dataset.gallery)

    def embed(sample: Sample) -> np.ndarray | None:
        return None if (crop := sample.read()) is None else embedder.embed(crop)

    samples, vectors = list(dict.fromkeys([*dataset.query, *dataset.gallery])), {}
    for done, (sample, vector) in enumerate(zip(samples, map_on_all_cores(embed, samples), strict=True), 1):
        if vector is not None:
            vectors[sample] = vector
        report(done / len(samples))
    queries, gallery = ([each for each in part if each in vectors] for part in (dataset.query, dataset.gallery))
    check_protocol(queries, gallery)
    distances = reranked_distances if rerank else squared_distances
    matrices = (np.array([vectors[each] for each in part]) for part in (queries, gallery))
    return rank(distances(*matrices), queries, gallery)
