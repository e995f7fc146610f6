"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), with sparse matrices so that memory grows linearly."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from crosscam.trainer.ranking import squared_distances


def reranked_distances(
    queries: np.ndarray, gallery: np.ndarray, k1: int = 20, k2: int = 6, original_share: float = 0.3
) -> Iterator[np.ndarray]:
    """Yields each query's re-ranked distances to the gallery, for unit vectors (queries, n) and (gallery, n)."""
    vectors = np.vstack([queries, gallery])
    nearest, farthest = _neighbours(vectors, min(max(k1 + 1, k2), len(vectors)))
    sets = _expanded_sets(nearest, k1)
    for index, vector in enumerate(vectors):
        own = slice(*sets.indptr[index : index + 2])
        weights = np.exp((2 * vectors[sets.indices[own]] @ vector - 2) / farthest[index])
        sets.data[own] = weights / weights.sum()
    encoded = _adjacency(nearest[:, :k2]) @ sets / min(k2, len(vectors))
    holders = encoded[len(queries) :].T.tocsr()
    for index, original in enumerate(squared_distances(queries, gallery)):
        own = slice(*encoded.indptr[index : index + 2])
        shared = holders[encoded.indices[own]]
        smaller = np.minimum(shared.data, np.repeat(encoded.data[own], np.diff(shared.indptr)))
        overlap = np.bincount(shared.indices, smaller, len(gallery))
        jaccard = 1 - overlap / (2 - overlap)
        yield (1 - original_share) * jaccard + original_share * original / farthest[index]


def _neighbours(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each vector's `count` nearest neighbours in order, itself first, and its largest distance."""
    nearest, farthest = np.empty((len(vectors), count), np.int32), np.empty(len(vectors), np.float32)
    for index, row in enumerate(squared_distances(vectors, vectors)):
        farthest[index], row[index] = max(row.max(), 1e-6), -1
        near = np.argpartition(row, count - 1)[:count]
        nearest[index] = near[np.argsort(row[near])]
    return nearest, farthest


def _adjacency(nearest: np.ndarray) -> sparse.csr_array:
    rows = np.repeat(np.arange(len(nearest)), nearest.shape[1])
    return sparse.csr_array((np.ones(nearest.size, np.float32), (rows, nearest.ravel())), (len(nearest),) * 2)


def _expanded_sets(nearest: np.ndarray, k1: int) -> sparse.csr_array:
    """Returns the k1-reciprocal sets, each expanded by its members' k1/2 sets that lie over two thirds within it."""
    both = (_adjacency(nearest[:, : k + 1]) for k in (k1, round(k1 / 2)))
    wide, close = (edges.multiply(edges.T).tocsr() for edges in both)
    agreed = (wide @ close.T).multiply(wide).tocsr()
    agreed.data = (3 * agreed.data > 2 * np.diff(close.indptr)[agreed.indices]).astype(np.float32)
    sets = (wide + agreed @ close).tocsr()
    sets.eliminate_zeros()
    return sets
