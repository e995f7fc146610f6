"""Learns, for two cameras and the time between two tracks, how often they are one person.

The time is signed, so overlapping views and a clock that runs ahead are learned like any other walk.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field
from scipy.ndimage import convolve1d

from crosscam.config import Link

BINS_EACH_WAY = 22
BINS = 2 * BINS_EACH_WAY + 1
BIN_SECONDS = 2.0
BIN_GROWTH = 0.35
"""Bins widen with the time, as walks vary. The outermost holds all beyond about an hour."""
PRIOR_LINKS = 2.0
STATED_LINKS = 5.0
USUAL_WALK_SECONDS = 120
SMOOTHING = (0.25, 0.5, 0.25)


def bin_of(gaps: np.ndarray) -> np.ndarray:
    steps = np.minimum(np.rint(np.log1p(np.abs(gaps) / BIN_SECONDS) / BIN_GROWTH), BINS_EACH_WAY)
    return (BINS_EACH_WAY + np.copysign(steps, gaps)).astype(np.intp)


def seconds_of(bins: np.ndarray) -> np.ndarray:
    return np.sign(bins - BINS_EACH_WAY) * BIN_SECONDS * np.expm1(np.abs(bins - BINS_EACH_WAY) * BIN_GROWTH)


class RouteCounts(Struct):
    """Pairs of tracks, each counted once in each order."""

    linked: dict[str, dict[str, np.ndarray]] = {}
    """For one camera and then another, the pairs that were one person, by how much later the second was."""
    pairs: np.ndarray = field(default_factory=lambda: np.zeros(BINS))
    """All pairs, by the time between them."""
    traffic: dict[str, float] = {}

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        origins: np.ndarray,
        destinations: np.ndarray,
        bins: np.ndarray,
        counted: np.ndarray,
        same: np.ndarray,
        new: np.ndarray,
    ) -> "RouteCounts":
        """`origins` and `destinations` index `names`. The next three are (origins, destinations).

        `new` marks the destinations' tracks that count towards their cameras' traffic.
        """
        pairs = np.bincount(bins[counted], minlength=BINS).astype(float)
        cameras, tracks = np.unique(destinations[new], return_counts=True)
        counts = cls(
            {}, pairs + pairs[::-1], {names[camera]: float(n) for camera, n in zip(cameras, tracks, strict=True)}
        )
        first, second = np.nonzero(counted & same)
        routes, route = np.unique(origins[first] * len(names) + destinations[second], return_inverse=True)
        linked = np.bincount(route * BINS + bins[first, second], minlength=len(routes) * BINS).reshape(-1, BINS)
        for code, histogram in zip(routes, linked.astype(float), strict=True):
            counts.add_walks(names[code // len(names)], names[code % len(names)], histogram)
        return counts

    def add_walks(self, origin: str, destination: str, histogram: np.ndarray) -> None:
        self._add(origin, destination, histogram)
        self._add(destination, origin, histogram[::-1])

    def _add(self, origin: str, destination: str, histogram: np.ndarray) -> None:
        known = self.linked.setdefault(origin, {})
        known[destination] = known.get(destination, 0) + histogram

    def plus(self, other: "RouteCounts", own_share: float = 1.0) -> "RouteCounts":
        total = RouteCounts(pairs=own_share * self.pairs + other.pairs)
        for counts, share in ((self, own_share), (other, 1.0)):
            for camera, tracks in counts.traffic.items():
                total.traffic[camera] = total.traffic.get(camera, 0) + share * tracks
            for origin, destinations in counts.linked.items():
                for destination, histogram in destinations.items():
                    total._add(origin, destination, share * histogram)
        return total


class Routes:
    """The counts as a table to look pairs of tracks up in."""

    def __init__(self, counts: RouteCounts, stated: Sequence[Link], cameras: dict[str, int], people: int) -> None:
        counts = counts.plus(_as_counts(stated))
        known = [
            (origin, destination, histogram)
            for origin, destinations in counts.linked.items()
            for destination, histogram in destinations.items()
        ]
        for name in counts.linked.keys() | counts.traffic.keys():
            cameras.setdefault(name, len(cameras))
        linked = convolve1d(
            np.array([np.zeros(BINS), *(histogram for *_, histogram in known)]), SMOOTHING, mode="nearest"
        )
        self._pairs = convolve1d(counts.pairs, SMOOTHING, mode="nearest")
        self._by_time = (linked.sum(axis=0) + PRIOR_LINKS) / (self._pairs + PRIOR_LINKS * (people + 2))
        self._linked = linked.astype(np.float32)
        # One more row and column serve the cameras that appear after this.
        self._route = np.zeros((len(cameras) + 1,) * 2, np.int32)
        self._fastest = np.zeros(self._route.shape, np.float32)
        self._shares = np.zeros(len(cameras) + 1, np.float32)
        for row, (origin, destination, _) in enumerate(known, 1):
            self._route[cameras[origin], cameras[destination]] = row
        for link in stated:
            first, second = (cameras[name] for name in link.between)
            self._fastest[first, second] = self._fastest[second, first] = link.min_seconds
        for name, tracks in counts.traffic.items():
            self._shares[cameras[name]] = tracks
        self._shares /= max(1.0, self._shares.sum())

    def chance(self, origins: np.ndarray, destinations: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """That two tracks are one person, knowing only their cameras and the time between them."""
        rows, columns = self._known(origins)[:, None], self._known(destinations)
        by_time = self._by_time.astype(np.float32)
        expected = (by_time * self._pairs).astype(np.float32)[bins] * self._shares[rows] * self._shares[columns]
        found = self._linked[self._route[rows, columns], bins]
        return np.minimum(by_time[bins] * (found + PRIOR_LINKS) / (expected + PRIOR_LINKS), 0.5)

    def too_fast(self, origins: np.ndarray, destinations: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        return np.abs(gaps) < self._fastest[:, self._known(destinations)][self._known(origins)]

    def _known(self, cameras: np.ndarray) -> np.ndarray:
        return np.minimum(cameras, len(self._shares) - 1)


def _as_counts(stated: Sequence[Link]) -> RouteCounts:
    """A stated link counts as a few walks already seen, each way."""
    counts = RouteCounts()
    for link in stated:
        low, high = bin_of(np.array([link.min_seconds, link.max_seconds or link.min_seconds + USUAL_WALK_SECONDS]))
        histogram = np.zeros(BINS)
        histogram[low : high + 1] = STATED_LINKS / (high + 1 - low)
        counts.add_walks(*link.between, histogram + histogram[::-1])
    return counts
