"""mAP and CMC by the single-query protocol of Market-1501 (Zheng et al., ICCV 2015)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crosscam.errors import InputError
from crosscam.trainer.datasets import Sample

LAST_RANK = 40
SHOWN = 10
ROWS_AT_ONCE = 256


class QueryResult(NamedTuple):
    query: Sample
    average_precision: float
    first_match: int
    """The rank of the first correct match, counted from 1."""
    nearest: list[Sample]


@dataclass(frozen=True)
class Ranking:
    """The result of an evaluation. `scores` holds mAP and ranks 1, 5 and 10 as percentages."""

    answers: Sequence[QueryResult]
    """The result of each query whose person was seen by another camera."""
    gallery_size: int

    @property
    def cmc(self) -> np.ndarray:
        """The percentage of queries with a match by each rank from 1 to 40."""
        firsts = np.array([each.first_match for each in self.answers])
        return 100 * (firsts[:, None] <= np.arange(1, LAST_RANK + 1)).mean(axis=0)

    @property
    def scores(self) -> dict[str, float]:
        cmc, mean = self.cmc, 100 * np.mean([each.average_precision for each in self.answers])
        scores = {"mAP": mean, **{f"rank{rank}": cmc[rank - 1] for rank in (1, 5, 10)}}
        return {name: round(float(value), 2) for name, value in scores.items()}


def squared_distances(queries: np.ndarray, gallery: np.ndarray) -> Iterator[np.ndarray]:
    """Yields each query's squared distances to the gallery, for unit vectors (queries, n) and (gallery, n)."""
    for start in range(0, len(queries), ROWS_AT_ONCE):
        yield from 2 - 2 * (queries[start : start + ROWS_AT_ONCE] @ gallery.T)


def check_protocol(queries: Sequence[Sample], gallery: Sequence[Sample]) -> None:
    """Raises InputError if no query could be scored. It needs no embeddings, so it can run before they are computed."""
    if not queries or not gallery:
        raise InputError(f"there is no readable picture in the {'gallery' if queries else 'queries'}")
    cameras: dict[str, set[str]] = {}
    for each in gallery:
        cameras.setdefault(each.person, set()).add(each.camera)
    if not any(each.person in cameras for each in queries):
        raise InputError("none of the queries' people is in the gallery")
    if not any(cameras.get(each.person, set()) - {each.camera} for each in queries):
        raise InputError(
            "no query's person has a picture from another camera, and the standard protocol counts no other match"
        )


def rank(distances: Iterable[np.ndarray], queries: Sequence[Sample], gallery: Sequence[Sample]) -> Ranking:
    """Ranks the gallery for each query. Pictures of the query's own person from its own camera are left out."""
    check_protocol(queries, gallery)
    by_person: dict[str, list[int]] = {}
    for index, each in enumerate(gallery):
        by_person.setdefault(each.person, []).append(index)
    answers = []
    for query, row in zip(queries, distances, strict=True):
        own = by_person.get(query.person, [])
        matches = [index for index in own if gallery[index].camera != query.camera]
        if not matches:
            continue
        row = row.astype(np.float32)
        row[[index for index in own if gallery[index].camera == query.camera]] = np.inf
        # What lies beyond the last match changes no score, so it need not be sorted.
        shown = min(SHOWN, len(gallery) - len(own) + len(matches))
        near = np.flatnonzero(row <= max(row[matches].max(), np.partition(row, shown - 1)[shown - 1]))
        is_match = np.isin(near, matches)
        # A tie goes against the match, so that a model whose embeddings are all alike scores nothing.
        order = np.lexsort((is_match, row[near]))
        places = 1 + np.flatnonzero(is_match[order])
        precision = float(np.mean(np.arange(1, len(places) + 1) / places))
        answers.append(QueryResult(query, precision, int(places[0]), [gallery[index] for index in near[order[:shown]]]))
    return Ranking(answers, len(gallery))
