"""All that speaks for or against pairs of tracks being one person, in a form that adds up over groups."""

from typing import NamedTuple

import numpy as np

from crosscam.matcher import continuity
from crosscam.matcher.appearance import sum_by
from crosscam.matcher.calibration import Calibration, reliability
from crosscam.matcher.memory import NOBODY, Memory
from crosscam.matcher.routes import BINS, Routes, bin_of

SIMILARITY, CHANCE, CONTINUITY, FORBIDDEN = range(4)
"""The layers of a table of evidence."""

COMMONNESS_NEIGHBOURS = 20
COMMONNESS_PRIOR_PEOPLE = 100
COMMONNESS_WEIGHT = 1.7
RETURN_CHANCE = 0.3
"""That someone from long ago is one of the people known, shared among all of them."""


class Sizes(NamedTuple):
    tracks: np.ndarray
    weights: np.ndarray

    def summed(self, labels: np.ndarray, groups: int) -> "Sizes":
        return Sizes(*(np.bincount(labels, each, groups).astype(np.float32) for each in self))


def sum_columns(table: np.ndarray, labels: np.ndarray, groups: int) -> np.ndarray:
    """(columns, rows, layers) to (groups, rows, layers)."""
    return sum_by(labels, table.reshape(len(table), -1), groups).reshape(groups, *table.shape[1:])


class Odds(NamedTuple):
    """Logarithms, for each column and row of a table."""

    total: np.ndarray
    appearance: np.ndarray
    similarity: np.ndarray


def weigh(table: np.ndarray, rows: Sizes, columns: Sizes, calibration: Calibration) -> Odds:
    """The odds that two groups of tracks are one person. The sizes broadcast against (columns, rows)."""
    weight = rows.weights * columns.weights
    similarity = table[..., SIMILARITY] / np.maximum(weight, 1e-6)
    appearance = calibration.log_odds(similarity, rows.weights, columns.weights)
    # A root mean square, so that a group's best-timed pair counts for more than its others.
    chance = np.sqrt(table[..., CHANCE] / np.maximum(rows.tracks * columns.tracks, 1))
    # With no crop to go by, only a trail that carries on can link: likely timing is no reason to believe.
    prior = np.where(weight > 1e-6, chance / calibration.newcomers, 0) + table[..., CONTINUITY]
    total = np.where((table[..., FORBIDDEN] > 0) | (columns.tracks == 0), -np.inf, appearance + np.log(prior + 1e-30))
    return Odds(total, appearance, similarity)


class Evidence:
    """Some tracks (the rows) against all in memory (the columns). Arrays are (columns, rows)."""

    def __init__(
        self, memory: Memory, slots: np.ndarray, routes: Routes, calibration: Calibration, people: int
    ) -> None:
        self.slots, self.calibration = slots, calibration
        self.columns = columns = memory.table.copy()
        self.rows = rows = columns[slots]
        self.weights = reliability(columns["weight"])
        self._own = (slots, np.arange(len(slots)))
        self.table = np.zeros((len(columns), len(rows), 4), np.float32)

        self._compare_looks(memory)
        # Positive where the row's track came after the column's, and zero where they overlap.
        after, before = rows["start"] - columns["end"][:, None], columns["start"][:, None] - rows["end"]
        self.gaps = (np.maximum(after, 0) - np.maximum(before, 0)).astype(np.float32)
        self.timed = columns["timeline"][:, None] == rows["timeline"]
        self.bins = np.where(self.timed, bin_of(self.gaps), 0)
        distant = (self.bins % (BINS - 1) == 0) | columns["recalled"][:, None]
        self.chance = np.where(
            distant, RETURN_CHANCE / (people + 1), routes.chance(columns["camera"], rows["camera"], self.bins)
        )
        self.table[..., CHANCE] = self.chance**2
        self.table[..., FORBIDDEN] = self.timed & routes.too_fast(columns["camera"], rows["camera"], self.gaps)
        self._compare_trails()
        for row, slot in enumerate(slots):
            if apart := memory.tracks[slot].apart:
                self.table[np.isin(columns["identity"], list(apart)) & columns["settled"], row, FORBIDDEN] = 1
        self.table[self._own] = 0
        self.together[self._own] = False

    def _compare_looks(self, memory: Memory) -> None:
        """Cosines, less how alike each track is to its nearest strangers: a common look counts for less."""
        cosines = memory.looks @ memory.looks[self.slots].T
        identities = self.columns["identity"]
        strangers = (identities[:, None] != self.rows["identity"]) & (identities != NOBODY)[:, None]
        commonness = self.columns["commonness"].copy()
        self.raw_commonness = np.zeros(len(self.slots), np.float32)
        if len(memory.members) > COMMONNESS_NEIGHBOURS:
            nearest = np.partition(np.where(strangers, cosines, -1).T, -COMMONNESS_NEIGHBOURS)[
                :, -COMMONNESS_NEIGHBOURS:
            ]
            self.raw_commonness = nearest.mean(axis=1)
        trust = len(memory.members) / (len(memory.members) + COMMONNESS_PRIOR_PEOPLE)
        usual = self.calibration.usual_commonness
        commonness[self.slots] = COMMONNESS_WEIGHT * trust * (self.raw_commonness - usual) if usual else 0
        self.commonness = commonness[self.slots]
        # Noise in few crops lowers a cosine. Undoing that lets tracks of any length share one scale.
        weights = self.weights[:, None] * self.weights[self.slots]
        self.similarity = cosines / np.sqrt(np.maximum(weights, 1e-6)) - (commonness[:, None] + self.commonness) / 2
        self.table[..., SIMILARITY] = weights * self.similarity

    def _compare_trails(self) -> None:
        near = self.columns["view"][:, None] == self.rows["view"]
        self.together = near & (self.columns["start"][:, None] <= self.rows["held_until"])
        self.together &= self.rows["start"] <= self.columns["held_until"][:, None]
        self.table[..., FORBIDDEN] += self.together
        column, row = np.nonzero(near & ~self.together & (np.abs(self.gaps) < continuity.LONGEST_GAP_SECONDS))
        gaps = self.gaps[column, row]
        earlier, later = np.where(gaps > 0, column, self.slots[row]), np.where(gaps > 0, self.slots[row], column)
        exits, entries = self.columns["exit"][earlier], self.columns["entry"][later]
        self.table[column, row, CONTINUITY] = continuity.continuation(exits, entries, np.abs(gaps))

    @property
    def sizes(self) -> Sizes:
        return Sizes(np.ones(len(self.weights), np.float32), self.weights)

    def against_groups(self, labels: np.ndarray, considered: np.ndarray) -> Odds:
        """Each row's track against each group without that track. Only the `considered` pairs count."""
        kept = considered.astype(np.float32)
        kept[self._own] = 0
        groups = int(labels.max()) + 1
        sizes = Sizes(sum_by(labels, kept, groups), sum_by(labels, kept * self.weights[:, None], groups))
        table = sum_columns(self.table * kept[..., None], labels, groups)
        return weigh(table, Sizes(*(each[self.slots] for each in self.sizes)), sizes, self.calibration)
