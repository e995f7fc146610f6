"""Groups tracks into people, from the evidence on their pairs."""

import numpy as np

from crosscam.matcher.evidence import Evidence, Sizes, sum_columns, weigh
from crosscam.matcher.memory import NOBODY


def group(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """A group's number for every track in memory, and the identities that the first groups stand for.

    Only the evidence's rows are placed. Every other track stays with its identity, and those never merge.
    """
    identities = evidence.columns["identity"].copy()
    identities[evidence.slots] = NOBODY
    anchors, labels = np.unique(np.append(identities, NOBODY), return_inverse=True)
    labels = labels[:-1]  # Group 0 holds the tracks that have no identity and are not being placed.
    labels[evidence.slots] = len(anchors) + np.arange(len(evidence.slots))
    return _agglomerate(evidence, labels, len(anchors)), anchors


def _agglomerate(evidence: Evidence, labels: np.ndarray, anchored: int) -> np.ndarray:
    """Joins, round after round, the groups that are each other's best match and likelier one person than not."""
    groups = anchored + len(evidence.slots)
    table, sizes = sum_columns(evidence.table, labels, groups), evidence.sizes.summed(labels, groups)
    while groups > anchored:
        free = np.arange(anchored, groups)
        rows = Sizes(*(each[free] for each in sizes))
        odds = weigh(table, rows, Sizes(*(each[:, None] for each in sizes)), evidence.calibration).total
        odds[0] = odds[free, free - anchored] = -np.inf
        odds[anchored:] = np.minimum(odds[anchored:], odds[anchored:].T)  # Equal but for rounding, which could stall.
        best = odds.argmax(axis=0)
        best_of = np.concatenate([anchored + odds[:anchored].argmax(axis=1), best])
        # An anchor's favourite may prefer another group; it is then free again in the next round.
        joins = (odds.max(axis=0) > 0) & (best_of[best] == free) & (best < free)
        if not joins.any():
            break
        target = np.arange(groups)
        target[free[joins]] = best[joins]
        kept, relabel = np.unique(target, return_inverse=True)
        groups, labels = len(kept), relabel[labels]
        sizes = sizes.summed(relabel, groups)
        by_row = sum_columns(sum_columns(table, relabel, groups).swapaxes(0, 1), relabel[free], groups)
        table = by_row[anchored:].swapaxes(0, 1)
    return labels
