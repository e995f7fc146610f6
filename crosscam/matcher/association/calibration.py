"""Learns what a similarity means for this model at this site: how one person scores, and how strangers do.

Both are logistic distributions, whose exponential tail fits the look-alikes among strangers. Pairs of tracks within a
camera and across cameras have their own, and so has each pair of cameras as its samples grow.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from scipy.special import ndtr

from crosscam.matcher.association.routes import CAMERA_CODES

SAME, SAME_SPREAD, STRANGERS, STRANGER_SPREAD = range(4)
"""The columns of a table of distributions. A spread is a standard deviation."""
WITHIN, ACROSS = range(2)
"""The first two rows of that table: for pairs within a camera, and across cameras."""

CROPS_TO_TRACKS = (0.75, 0.65)
"""Where one person's tracks score, from strangers (0) to two crops of one track (1): within a camera, and across."""
PRIOR_PAIRS, SAME_PRIOR_PAIRS, CAMERA_PRIOR_PAIRS = 3.0, 20.0, 30.0
"""The number of pairs that a prior counts as: at least, at most, and for a pair of cameras."""
MOST_EXCUSED, TRUSTED_PAIRS = 0.85, 4
"""Until about this many links have shown how low one person can score, most of a poor score is excused."""
PRESUMED_WEIGHT = 0.3
"""The weight of a pair whose label comes only from the linker's own decisions."""
MISSED_FROM = 0.55
"""Presumed strangers who score above this, on the scale of CROPS_TO_TRACKS, may be a missed link and are left out."""
STRANGER_SPREADS = (0.06, 0.2)
"""The bounds of the strangers' spread. A few identical people seen together must not rule out every link."""
SPREAD_RATIOS = (1.2, 1.3)
"""The bounds of one person's spread, in strangers' spreads. Links understate it, and wrong links inflate it."""
SHORTFALL = 0.23
"""One person's least spread, as a share of the lead over strangers. A poor crop costs a strong model the most."""
SEPARATION = 3.3
"""One person is expected this many spreads above strangers at least, so that a weak model links little, not wrongly."""
LEAST_SHARE = 0.4
"""A link by appearance needs a cosine at least this share of the way from strangers' mean to one person's."""
BOLDNESS = 1.05
"""Added to every link's log-odds, since the links that are missed make the learned timing too cautious."""


class Pairs(NamedTuple):
    """A sample of pairs of tracks."""

    similarities: np.ndarray
    weights: np.ndarray
    cameras: np.ndarray
    """(2, pairs): the two tracks' cameras."""


class Scales(NamedTuple):
    """A calibration as lookup tables, in the form that the compiled code reads."""

    rows: np.ndarray
    """(cameras + 1, cameras + 1): rows of `distributions`. The last camera stands for all that are newer."""
    distributions: np.ndarray
    least: float
    boldness: float
    excused: float
    """The share of a poor score that does not count against a continued trajectory."""


class Calibration(Struct):
    """The distributions of one person's and of strangers' similarities, in rows for kinds of camera pairs."""

    distributions: np.ndarray = field(default_factory=lambda: np.array([[0.75, 0.15, 0.35, 0.13]] * 2))
    pairs: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The pairs of cameras that the rows after WITHIN and ACROSS are for."""
    linked: int = 0
    """The number of linked pairs that it rests on."""

    @classmethod
    def fit(cls, within_tracks: np.ndarray, linked: Pairs, strangers: Pairs) -> "Calibration":
        """Fits the distributions to samples. `within_tracks` has, for some tracks, how alike their own crops are."""
        alike = (0.85 + within_tracks.sum()) / (1 + len(within_tracks))
        # Until strangers have been seen, the more alike a model finds one person, the more alike it finds everyone.
        expected = site = np.array([[np.clip(1 - 3 * (1 - alike), 0.2, 0.42), 0.1]])
        sample, certain = strangers, strangers.weights > PRESUMED_WEIGHT
        for _ in range(2):
            plausible = sample.similarities < site[0, 0] + MISSED_FROM * (alike - site[0, 0])
            strangers = sample._replace(weights=sample.weights * (plausible | certain))
            site = _updated(strangers, np.zeros(len(sample.weights), int), expected, 1)
        apart = _updated(strangers, _kinds(strangers), site.repeat(2, axis=0), CAMERA_PRIOR_PAIRS)
        means = apart[:, 0] + np.array(CROPS_TO_TRACKS) * (alike - apart[:, 0])
        prior_pairs = min(PRIOR_PAIRS + len(within_tracks), SAME_PRIOR_PAIRS)
        same = _updated(linked, _kinds(linked), np.stack([means, [0.15, 0.15]], axis=1), prior_pairs)

        codes, counts = np.unique(_codes(linked), return_counts=True)
        codes = codes[counts >= CAMERA_PRIOR_PAIRS / 3]
        kinds = np.where(codes // CAMERA_CODES == codes % CAMERA_CODES, WITHIN, ACROSS)
        own_same = _updated(linked, _places(codes, linked), same[kinds], CAMERA_PRIOR_PAIRS)
        own_apart = _updated(strangers, _places(codes, strangers), apart[kinds], 10 * CAMERA_PRIOR_PAIRS)

        table = np.block([[same, apart], [own_same, own_apart]])
        spreads = table[:, STRANGER_SPREAD] = table[:, STRANGER_SPREAD].clip(*STRANGER_SPREADS)
        table[:, SAME_SPREAD] = table[:, SAME_SPREAD].clip(*(ratio * spreads for ratio in SPREAD_RATIOS))
        table[:, SAME] -= _selection_bias(linked, table[ACROSS, SAME_SPREAD])
        table[:, SAME] = np.maximum(table[:, SAME], table[:, STRANGERS] + SEPARATION * spreads).clip(max=1)
        table[:, SAME_SPREAD] = np.maximum(table[:, SAME_SPREAD], SHORTFALL * (table[:, SAME] - table[:, STRANGERS]))
        return cls(table, codes, len(linked.weights))

    def scales(self, cameras: int, boldness: float) -> Scales:
        rows = np.full((cameras + 1, cameras + 1), ACROSS, np.int32)
        np.fill_diagonal(rows[:cameras], WITHIN)
        first, second = np.divmod(self.pairs, CAMERA_CODES)
        rows[first, second] = rows[second, first] = 2 + np.arange(len(self.pairs))
        same, _, strangers, _ = self.distributions[:2].T
        least = float((strangers + LEAST_SHARE * (same - strangers)).min())
        excused = MOST_EXCUSED / (1 + (self.linked / TRUSTED_PAIRS) ** 2)
        return Scales(rows, self.distributions, least, BOLDNESS + boldness, excused)


def _selection_bias(linked: Pairs, spread: float) -> float:
    """How far the links' mean lies above one person's true mean, because the low scores went unlinked.

    The links are taken for a normal distribution whose lower end is cut off.
    """
    if len(linked.similarities) < PRIOR_PAIRS:
        return 0.0
    cut_offs = np.linspace(-4, 0.5, 46)
    shifts = np.exp(-(cut_offs**2) / 2) / np.sqrt(2 * np.pi) / ndtr(-cut_offs)
    reach = (linked.similarities.mean() - np.quantile(linked.similarities, 0.03)) / spread
    trust = linked.weights.sum() / (linked.weights.sum() + PRIOR_PAIRS)
    return float(trust * spread * np.interp(-reach, cut_offs - shifts, shifts))


def _kinds(pairs: Pairs) -> np.ndarray:
    return np.where(pairs.cameras[0] == pairs.cameras[1], WITHIN, ACROSS)


def _codes(pairs: Pairs) -> np.ndarray:
    first, second = pairs.cameras.astype(np.int64)
    return np.minimum(first, second) * CAMERA_CODES + np.maximum(first, second)


def _places(codes: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Each pair's place among the codes, or the place after the last."""
    own = _codes(pairs)
    places = np.searchsorted(codes, own)
    return np.where(np.append(codes, -1)[places] == own, places, len(codes))


def _updated(pairs: Pairs, labels: np.ndarray, expected: np.ndarray, prior_pairs: float) -> np.ndarray:
    """Each label's mean and spread, where `expected` counts as much as `prior_pairs` pairs."""
    count = len(expected)
    moments = (pairs.weights * pairs.similarities**power for power in range(3))
    seen, total, squares = (np.bincount(labels, moment, count)[:count] for moment in moments)
    scatter = squares - total**2 / np.maximum(seen, 1e-9)
    means = (prior_pairs * expected[:, 0] + total) / (prior_pairs + seen)
    return np.stack([means, np.sqrt((prior_pairs * expected[:, 1] ** 2 + scatter) / (prior_pairs + seen))], axis=1)
