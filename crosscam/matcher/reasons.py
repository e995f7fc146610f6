"""Why each track has its identity, and how sure that is."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from crosscam.matcher.evidence import Evidence
from crosscam.store.records import Reasons

CAUTION = 0.5
"""Log-odds taken off, because a link was chosen as the best of many."""
SUREST = 0.999
SMALLEST_RIVAL = 0.001


def explain(
    evidence: Evidence, labels: np.ndarray, identities: dict[int, int], cameras: list[str]
) -> Iterator[Reasons | None]:
    """For each row. A track is judged against its identity's earlier tracks, so the first has no link to explain.

    Judging it against the later ones too would let two strangers' tracks each vouch for their own kind.
    """
    columns, own = evidence.columns, labels[evidence.slots]
    mates = labels[:, None] == own
    earlier = mates & (columns["serial"][:, None] < evidence.rows["serial"])
    odds = evidence.against_groups(labels, earlier | ~mates)
    totals = odds.total - CAUTION
    totals[[label for label in range(len(totals)) if label not in identities]] = -np.inf
    chances = np.exp(totals - np.logaddexp(0, logsumexp(totals, axis=0)))
    rows = np.arange(len(own))
    rivals = chances.copy()
    rivals[own, rows] = 0
    previous = np.where(earlier & evidence.timed, np.abs(evidence.gaps), np.inf).argmin(axis=0)
    usual_chance = evidence.chance.mean(axis=0)
    for row, label, rival, before, linked in zip(
        rows, own, rivals.argmax(axis=0), previous, earlier.any(axis=0), strict=True
    ):
        if not linked or label not in identities:
            yield None
            continue
        seen = evidence.rows["weight"][row] > 0 and odds.similarity[label, row] != 0
        timed = earlier[before, row] and evidence.timed[before, row]
        contested = rivals[rival, row] >= SMALLEST_RIVAL
        yield Reasons(
            probability=round(min(float(chances[label, row]), SUREST), 3),
            similarity=round(float(np.clip(odds.similarity[label, row], -1, 1)), 2) if seen else None,
            appearance_odds=_rounded(np.exp(min(odds.appearance[label, row], 20))) if seen else None,
            travel_from=cameras[columns["camera"][before]] if timed else None,
            travel_seconds=round(float(evidence.gaps[before, row]), 1) if timed else None,
            travel_odds=_rounded(evidence.chance[before, row] / usual_chance[row]) if timed else None,
            runner_up=identities[rival] if contested else None,
            runner_up_probability=round(float(rivals[rival, row]), 3) if contested else None,
        )


def _rounded(odds: float) -> float:
    return float(f"{odds:.2g}")
