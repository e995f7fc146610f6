"""Learns where people go after each camera, and how long they take.

An identity is a chain of tracks. A transition is a step of that chain, from the track that ended last to the next one
that starts. Overlapping views and clocks that disagree are learned like any other walk.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from scipy.ndimage import gaussian_filter1d

BIN_SECONDS = 8.0
BIN_GROWTH = 0.1
BINS = 108
"""The first is for tracks that overlap. The others widen with the time, as walks vary, up to four days."""
EDGES = BIN_SECONDS * np.expm1(BIN_GROWTH * np.arange(BINS))
"""Bin `n` holds the gaps from edge `n - 1` to edge `n`."""
CAMERA_CODES = 1 << 20
"""Two cameras' numbers are packed into one, as digits to this base."""
LONGEST_CHAIN = 32

QUIET_SECONDS = 600.0
"""A camera's rate of tracks leaves out whatever a pause lasts beyond this, such as the night."""
PRIOR_SECONDS = 60.0
"""The time between a camera's tracks that is expected before any has been seen."""
FINE_BINS, COARSE_BINS = 0.8, 3.5
FINE_PRIOR, COARSE_PRIOR, SITE_PRIOR = 3.0, 7.0, 10.0
"""Travel times are smoothed finely, coarsely and over the site. Each leans on the next by this many transitions."""
DESTINATION_PRIOR = 4.0
"""The transitions from each camera that are expected to go just anywhere."""
REVERSE_WEIGHT = 0.5
DISCOUNT = 1.3
"""Taken off each count, so that a link cannot vouch for itself."""
LEAST_GOING_ON = 0.5
"""The least chance that someone is seen again. Without it, a site with no links yet could never make one."""
SITE_NEW_WEIGHT = 0.3
"""How much a camera's share of newcomers leans on the site's, which keeps it from reaching zero."""
LEAST_EXPOSURE = 0.25
LENGTH_PRIOR, LENGTH_WEIGHT = 12.0, 1.2
STATED_TRANSITIONS = 6.0
USUAL_WALK_SECONDS = 120
SCANNED_ODDS = 0.002
"""Candidates are sought along a route for as long as its timing alone gives these odds."""
TRACK_SECONDS = 30.0
"""Added to that time, since tracks are looked up by their start."""
RETURN_CHANCE = 0.3
"""That someone in another timeline is one of the people known, shared among all of them."""


def bin_of(gaps: np.ndarray) -> np.ndarray:
    return np.minimum(np.searchsorted(EDGES, gaps, side="right"), BINS - 1)


class StatedLink(NamedTuple):
    """A site file's link between two cameras, by their numbers."""

    first: int
    second: int
    min_seconds: float
    max_seconds: float | None


def predecessors(tracks: np.ndarray) -> np.ndarray:
    """For each row of the gallery's columns, the row that leads to it, or -1 for an identity's first in a timeline."""
    order = np.lexsort((tracks["serial"], tracks["start"], tracks["timeline"], tracks["group"]))
    groups, timelines = tracks["group"][order], tracks["timeline"][order]
    first = np.append(True, (groups[1:] != groups[:-1]) | (timelines[1:] != timelines[:-1]))[: len(order)]
    # A running maximum over the ranks of (chain, end) gives, for each place, the chain's latest end so far.
    by_end = np.lexsort((tracks["end"][order], first.cumsum()))
    latest = order[by_end[np.maximum.accumulate(np.argsort(by_end))]]
    before = np.empty(len(order), np.int64)
    before[order] = np.where(first, -1, np.roll(latest, 1))
    return before


class RouteCounts(Struct):
    """Transitions between cameras, and each camera's traffic."""

    codes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """For each kind of transition, its origin, destination and bin as one number."""
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    traffic: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    """(cameras, 2): tracks, and the seconds in which they came."""
    lengths: np.ndarray = field(default_factory=lambda: np.zeros(LONGEST_CHAIN + 1))
    """How many identities have had each number of tracks."""

    @classmethod
    def of(cls, tracks: np.ndarray, counted: np.ndarray) -> "RouteCounts":
        """From rows of the gallery's columns. Only the `counted` ones, and the transitions into them, are counted."""
        before, cameras = predecessors(tracks), tracks["camera"].astype(np.int64)
        arrivals = np.flatnonzero(counted & (before >= 0))
        gaps = tracks["start"][arrivals] - tracks["end"][before[arrivals]]
        codes = (cameras[before[arrivals]] * CAMERA_CODES + cameras[arrivals]) * BINS + bin_of(gaps)
        codes, places = np.unique(codes, return_inverse=True)
        # An uncertain link counts for less, or links made by chance would raise the odds of more like them.
        # A link's probability rests on its one track, and other tracks of a long identity bear it out.
        _, identity, length = np.unique(tracks["group"], return_inverse=True, return_counts=True)
        sureness = np.nan_to_num(tracks["probability"], nan=1) ** (1 / np.maximum(length[identity] - 1, 1))
        counts = np.bincount(places, sureness[arrivals], len(codes))
        order = np.lexsort((tracks["start"], tracks["timeline"], cameras))
        follows = (np.diff(cameras[order]) == 0) & (np.diff(tracks["timeline"][order]) == 0)
        # A camera has waited for its first track since the first in any camera.
        _, timeline = np.unique(tracks["timeline"], return_inverse=True)
        began = np.full(len(tracks), np.inf)
        np.minimum.at(began, timeline, tracks["start"])
        since = began[timeline]
        since[order[1:][follows]] = tracks["start"][order[:-1][follows]]
        waits = np.minimum(tracks["start"] - since, QUIET_SECONDS)
        traffic = np.stack([np.bincount(cameras, counted * each) for each in (1.0, waits)], axis=1)
        # Each track stands for its share of its identity.
        lengths = np.bincount(length[identity].clip(0, LONGEST_CHAIN), counted / length[identity], LONGEST_CHAIN + 1)
        return cls(codes, counts.astype(np.float32), traffic, lengths)

    def plus(self, other: "RouteCounts", own_share: float = 1.0) -> "RouteCounts":
        codes, places = np.unique(np.append(self.codes, other.codes), return_inverse=True)
        counts = np.bincount(places, np.append(own_share * self.counts, other.counts)).astype(np.float32)
        cameras = max(len(self.traffic), len(other.traffic))
        traffic = own_share * _padded(self.traffic, cameras) + _padded(other.traffic, cameras)
        return RouteCounts(
            codes[counts > 0.05], counts[counts > 0.05], traffic, own_share * self.lengths + other.lengths
        )

    def histograms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each route's origin and destination, and its transitions by bin."""
        routes, route = np.unique(self.codes // BINS, return_inverse=True)
        counts = np.zeros((len(routes), BINS), np.float32)
        counts[route, self.codes % BINS] = self.counts
        return routes // CAMERA_CODES, routes % CAMERA_CODES, counts


def _padded(traffic: np.ndarray, cameras: int) -> np.ndarray:
    return np.pad(traffic, ((0, cameras - len(traffic)), (0, 0)))


class Timing(NamedTuple):
    """The odds that a track follows another, against its showing someone new, as tables of logarithms.

    The odds are `by_gap[route, bin] + leaving[origin] + arriving[destination]`, less the logarithm of the earlier
    track's length where the two overlap. The last camera stands for all that have appeared since.
    """

    routes: np.ndarray
    """(cameras + 1, cameras + 1). Row 0 of the other tables serves the pairs with no known route."""
    by_gap: np.ndarray
    leaving: np.ndarray
    arriving: np.ndarray
    by_length: np.ndarray
    """Added once for a whole chain: how much commoner its number of tracks is than the transitions alone predict."""
    fastest: np.ndarray
    """For each route, the stated least number of seconds."""
    untimed: float
    """The odds for tracks of different timelines."""
    edges: np.ndarray = EDGES


class Neighbours(NamedTuple):
    """For each camera, those that people come from or go to, as a sparse table."""

    first: np.ndarray
    cameras: np.ndarray
    reaches: np.ndarray
    """The seconds within which to look."""


def route_tables(
    counts: RouteCounts, stated: Sequence[StatedLink], cameras: int, people: int
) -> tuple[Timing, Neighbours]:
    """Smooths the counts. A route with few transitions leans on the site's usual times, and on its own reverse."""
    origins, destinations, seen = counts.histograms()
    tracks, seconds = _padded(counts.traffic, cameras + 1).T
    came = np.bincount(destinations, seen.sum(axis=1), cameras + 1)
    # A track that no transition leads to shows a newcomer. As many tracks are a person's last.
    usual_new = (tracks.sum() - came.sum() + 1) / (tracks.sum() + 2)
    new = (1 - SITE_NEW_WEIGHT) * ((tracks - came).clip(0) + 4 * usual_new) / (tracks + 4) + SITE_NEW_WEIGHT * usual_new
    rates = (tracks + 1) / (seconds + (seconds.sum() + PRIOR_SECONDS) / (tracks.sum() + 1))
    shares = rates / max(rates[tracks > 0].sum(), rates.max())
    usual = _usual_times(seen.sum(axis=0))

    origins, destinations, seen, back = _with_reverses(counts.plus(_as_counts(stated)))
    totals = seen.sum(axis=1)
    trusted = (totals + REVERSE_WEIGHT * back - DISCOUNT).clip(0)
    known = np.bincount(origins, trusted, cameras + 1)
    unknown = DESTINATION_PRIOR + np.bincount(origins, totals.clip(0, DISCOUNT), cameras + 1)
    kept = trusted > 0
    origins, destinations, seen, trusted = origins[kept], destinations[kept], seen[kept], trusted[kept]
    lift = 1 + trusted / (unknown[origins] * shares[destinations])
    widths = np.append(1, np.diff(EDGES))
    # On a site that has been watched briefly, few tracks have had the time to be followed after a long gap.
    exposure = np.maximum(1 - EDGES / (seconds.max() + PRIOR_SECONDS), LEAST_EXPOSURE)
    by_gap = np.log(np.vstack([usual, _route_times(seen, usual) * lift[:, None]]) / (widths * exposure)).astype(
        np.float32
    )
    leaving = np.log(unknown / (unknown + known) * max(1 - usual_new, LEAST_GOING_ON) / usual_new)
    arriving = np.log(shares / (rates * new))

    routes = np.zeros((cameras + 1, cameras + 1), np.int32)
    routes[origins, destinations] = 1 + np.arange(len(origins))
    fastest = np.zeros(len(by_gap))
    for link in stated:
        fastest[routes[[link.first, link.second], [link.second, link.first]]] = link.min_seconds
    likely = by_gap[1:] + (leaving[origins] + arriving[destinations])[:, None] > np.log(SCANNED_ODDS)
    timing = Timing(
        routes,
        by_gap,
        leaving,
        arriving,
        _length_odds(counts.lengths),
        fastest,
        float(np.log(RETURN_CHANCE / (people + 1))),
    )
    return timing, _neighbours(origins, destinations, (likely * EDGES).max(axis=1), cameras)


def _length_odds(seen: np.ndarray) -> np.ndarray:
    """Where everyone passes two cameras, a third track is unlikely. Where all pass many, a lone one is."""
    lengths = np.arange(LONGEST_CHAIN + 1)
    ending = (seen.sum() + 1) / (seen @ lengths + 2)
    expected = seen.sum() * ending * (1 - ending) ** (lengths - 1.0)
    expected[-1] /= ending
    near = np.exp(-0.5 * (np.log(lengths[1:, None] / lengths[1:]) / 0.15) ** 2)
    return np.append(0, LENGTH_WEIGHT * np.log((near @ seen[1:] + LENGTH_PRIOR) / (near @ expected[1:] + LENGTH_PRIOR)))


def _usual_times(seen: np.ndarray) -> np.ndarray:
    """The share of the site's transitions in each bin. Before any are seen, short gaps are expected, with a long tail."""
    reached = 1 - (1 + EDGES / 20) ** -0.3
    expected = np.append(0.1, 0.9 * np.diff(reached))
    return (_smoothed(seen[None], COARSE_BINS / 2)[0] + SITE_PRIOR * expected) / (seen.sum() + SITE_PRIOR)


def _route_times(seen: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For each route, the share of its transitions in each bin. A sharp peak counts once there is enough of it."""
    others = (seen.sum(axis=1, keepdims=True) - DISCOUNT).clip(0)
    times = usual
    for width, prior in ((COARSE_BINS, COARSE_PRIOR), (FINE_BINS, FINE_PRIOR * (1 + others) ** 0.5)):
        own = np.append(1, np.full(BINS - 1, 0.4 / width))  # What one transition adds to its own bin.
        times = ((_smoothed(seen, width) - DISCOUNT * own * (seen > 0)).clip(0) + prior * times) / (others + prior)
    return times


def _smoothed(seen: np.ndarray, width: float) -> np.ndarray:
    return np.hstack([seen[:, :1], gaussian_filter1d(seen[:, 1:], width, axis=1)])


def _with_reverses(counts: RouteCounts) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Like `histograms`, with a row for each route's reverse too, and for each row its reverse's transitions."""
    origins, destinations, seen = counts.histograms()
    both = np.append(origins * CAMERA_CODES + destinations, destinations * CAMERA_CODES + origins)
    routes, places = np.unique(both, return_inverse=True)
    table, back = np.zeros((len(routes), BINS), np.float32), np.zeros(len(routes))
    table[places[: len(seen)]], back[places[len(seen) :]] = seen, seen.sum(axis=1) * (origins != destinations)
    return routes // CAMERA_CODES, routes % CAMERA_CODES, table, back


def _neighbours(origins: np.ndarray, destinations: np.ndarray, reaches: np.ndarray, cameras: int) -> Neighbours:
    both = np.append(origins * CAMERA_CODES + destinations, destinations * CAMERA_CODES + origins)
    pairs, pair = np.unique(both, return_inverse=True)
    longest = np.zeros(len(pairs))
    np.maximum.at(longest, pair, np.tile(reaches, 2))
    pairs, longest = pairs[longest > 0], longest[longest > 0]
    return Neighbours(
        np.searchsorted(pairs // CAMERA_CODES, np.arange(cameras + 1)), pairs % CAMERA_CODES, longest + TRACK_SECONDS
    )


def _as_counts(stated: Sequence[StatedLink]) -> RouteCounts:
    """A stated link counts as a few transitions already seen, each way."""
    codes, counts = [np.zeros(0, np.int64)], [np.zeros(0)]
    for first, second, least, most in stated:
        low, high = bin_of(np.array([least, most or least + USUAL_WALK_SECONDS]))
        for origin, destination in ((first, second), (second, first)):
            codes.append((origin * CAMERA_CODES + destination) * BINS + np.arange(low, high + 1))
            counts.append(np.full(high + 1 - low, STATED_TRANSITIONS / (high + 1 - low)))
    return RouteCounts(np.concatenate(codes), np.concatenate(counts))
