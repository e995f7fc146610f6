"""An exact cosine search over Milvus Lite's segments, by matrix products. It runs in Lite's process.

Lite's own search walks every row in Python for each request, and its scores and the order of its ties depend on how
the rows happen to be divided into segments. This uses parts of Lite 3.2 that are not public.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from milvus_lite.search.filter import evaluate_mask
from milvus_lite.storage.segment import Segment

SCORES_PER_BLOCK = 400_000
"""A block of this many scores stays in the processor's cache."""
ROUNDING = 1e-4
"""Twice the largest error of a cosine in float32, whatever the order in which its terms were added."""
RESCORED_AT_ONCE = 4096

_numbers = itertools.count()


class _SegmentIndex:
    """The norms and superseded rows of a Lite segment. They are cached, because a segment never changes."""

    def __init__(self, segment: Any) -> None:
        self.number = next(_numbers)
        norms = np.sqrt(np.einsum("ij,ij->i", segment.vectors, segment.vectors))
        self.inverse_norms = 1 / np.where(norms > 0, norms, np.inf)
        self.latest = np.ones(segment.num_rows, bool)
        """False for a row that an upsert into another segment has replaced."""
        self.compared = {self.number}


def _index(segment: Any) -> _SegmentIndex:
    if "exact" not in segment.indexes:
        segment.indexes["exact"] = _SegmentIndex(segment)
    return segment.indexes["exact"]


def _valid_rows(segment: Any, segments: Sequence[Any], deletions: Sequence[Mapping[str, int]]) -> np.ndarray:
    """Returns a mask of the rows that are neither replaced nor deleted. The write with the higher number wins."""
    index, rows = _index(segment), segment.pk_to_row
    for other in segments:
        if _index(other).number not in index.compared:
            for key in rows.keys() & other.pk_to_row.keys():
                index.latest[rows[key]] &= segment.seqs[rows[key]] >= other.seqs[other.pk_to_row[key]]
    index.compared = {_index(other).number for other in segments}
    valid = index.latest.copy()
    for deleted in deletions:
        for key in rows.keys() & deleted.keys():
            valid[rows[key]] &= segment.seqs[rows[key]] >= deleted[key]
    return valid


def _unflushed(memtable: Any, key_field: str, vector_field: str) -> list[Any]:
    """Wraps the rows that are not flushed yet as one more segment."""
    table = memtable.to_arrow_table()
    if not table.num_rows:
        return []
    vectors = table.column(vector_field).combine_chunks().flatten().to_numpy().reshape(table.num_rows, -1)
    keys, writes = table.column(key_field).to_pylist(), table.column("_seq").to_numpy()
    return [Segment("", "", key_field, vector_field, keys, writes, vectors, table)]


def _blocks(queries: np.ndarray, segment: Any, valid: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields blocks of valid rows, each with its (rows, queries) cosines in float32."""
    size = max(256, SCORES_PER_BLOCK // len(queries))
    for first in range(0, segment.num_rows, size):
        block = slice(first, first + size)
        if len(rows := first + np.flatnonzero(valid[block])):
            scores = segment.vectors[block] @ queries.T
            scores *= _index(segment).inverse_norms[block, None]
            yield rows, scores if len(rows) == len(scores) else scores[rows - first]


def _candidates(queries: np.ndarray, limit: int, segments: Sequence[Any], valid: Sequence[np.ndarray]) -> np.ndarray:
    """Returns a (3, n) array of query, segment and row, for every row that exact scoring may rank among the best."""
    best = np.full((len(queries), limit), -np.inf, np.float32)
    floor = best[:, 0].copy()
    places, cosines = [np.empty((3, 0), int)], [np.empty(0, np.float32)]
    for number, segment in enumerate(segments):
        for rows, scores in _blocks(queries, segment, valid[number]):
            # After the first blocks, few rows have anything to add.
            near = np.flatnonzero((scores >= floor).any(axis=1))
            rows, scores = rows[near], scores[near].T
            best = np.partition(np.hstack([best, scores]), -limit, axis=1)[:, -limit:]
            floor = best[:, 0] - ROUNDING
            query, column = np.nonzero(scores >= floor[:, None])
            places.append(np.array([query, np.full_like(query, number), rows[column]]))
            cosines.append(scores[query, column])
    found = np.hstack(places)
    return found[:, np.concatenate(cosines) >= floor[found[0]]]


def _exact_cosines(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Scores each pair by itself in float64, so that its score does not depend on the other pairs."""
    vectors = vectors.astype(np.float64)
    norms = np.sqrt((vectors * vectors).sum(axis=1))
    return ((queries * vectors).sum(axis=1) / np.where(norms > 0, norms, np.inf)).astype(np.float32)


def search(
    *,
    query_vectors: np.ndarray,
    segments: Sequence[Any],
    memtable: Any,
    delta_index: Any,
    top_k: int,
    pk_field: str,
    vector_field: str,
    compiled_filter: Any,
    output_fields: list[str] | None,
    project_record_fn: Callable[[dict[str, Any]], dict[str, Any]],
    **_: object,
) -> list[list[dict[str, Any]]]:
    """Replaces Lite's `execute_search_with_index`, for collections with one partition and the cosine metric."""
    segments = [*(each for each in segments if each.num_rows), *_unflushed(memtable, pk_field, vector_field)]
    deletions = delta_index.snapshot, {key: write for key, (write, _) in memtable.delete_index_snapshot().items()}
    valid = [_valid_rows(segment, segments, deletions) for segment in segments]
    if compiled_filter is not None:
        valid = [own & evaluate_mask(compiled_filter, each.table) for own, each in zip(valid, segments, strict=True)]
    queries = query_vectors.astype(np.float64)
    queries /= np.sqrt((queries * queries).sum(axis=1, keepdims=True)).clip(1e-30)
    found = _candidates(queries.astype(np.float32), top_k, segments, valid)
    ranked: list[list[tuple[float, str, int, int]]] = [[] for _ in queries]
    for first in range(0, found.shape[1], RESCORED_AT_ONCE):
        part = found[:, first : first + RESCORED_AT_ONCE]
        places = part.T.tolist()
        vectors = np.array([segments[number].vectors[row] for _, number, row in places])
        cosines = _exact_cosines(queries[part[0]], vectors).tolist()
        for (query, number, row), cosine in zip(places, cosines, strict=True):
            ranked[query].append((1 - cosine, segments[number].pks[row], number, row))

    def hit(distance: float, key: str, number: int, row: int) -> dict[str, Any]:
        wanted = output_fields is None or any(name != pk_field for name in output_fields)
        entity = project_record_fn(segments[number].row_to_dict(row)) if wanted else {}
        return {"id": key, "distance": distance, "entity": entity}

    return [[hit(*each) for each in sorted(own)[:top_k]] for own in ranked]
