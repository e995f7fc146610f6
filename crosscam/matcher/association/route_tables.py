"""Turns the counts of transitions into the odds that one track follows another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from crosscam.matcher.association.routes import BINS, CAMERA_CODES, EDGES, LONGEST_CHAIN, RouteCounts, bin_of, padded

PRIOR_SECONDS = 60.0
"""The time between a camera's tracks that is expected before any has been seen."""
FINE_BINS, COARSE_BINS = 0.8, 3.5
FINE_PRIOR, COARSE_PRIOR, SITE_PRIOR = 3.0, 7.0, 10.0
"""Travel times are smoothed finely, coarsely and site-wide. Each takes the next as a prior of this many transitions."""
DESTINATION_PRIOR = 4.0
"""Each camera starts with this many transitions that lead to any camera at all."""
REVERSE_WEIGHT = 0.5
DISCOUNT = 1.3
"""Taken off each count, so that a link cannot vouch for itself."""
LEAST_GOING_ON = 0.3
"""The least chance that someone is seen again. Without it, a site with no links yet could never make one."""
SITE_NEW_WEIGHT = 0.3
"""How much a camera's share of newcomers leans on the site's, which keeps it from reaching zero."""
LEAST_EXPOSURE = 0.25
LENGTH_PRIOR, LENGTH_WEIGHT = 12.0, 1.2
STATED_TRANSITIONS = 6.0
USUAL_WALK_SECONDS = 120
SCANNED_ODDS = 0.01
"""Candidates are sought along a route for as long as its timing alone gives these odds."""
TRACK_SECONDS = 30.0
"""Added to the time that is searched along a route, since tracks are looked up by their start."""
RETURN_CHANCE = 0.3
"""The chance that someone in another timeline is one of the known people. It is shared among all of them."""
RETURN_PRIOR_PEOPLE = 100.0
ANOTHER_DAY_SECONDS = 6 * 3600.0
"""Within a timeline that chance is learned, from the transitions that took longer than this."""


class StatedLink(NamedTuple):
    """A site file's link between two cameras, by their numbers."""

    first: int
    second: int
    min_seconds: float
    max_seconds: float | None


class Timing(NamedTuple):
    """The odds that a track follows another, against its showing someone new, as tables of logarithms.

    The odds are `by_gap[route, bin] + leaving[origin] + arriving[destination]`, less the logarithm of the earlier
    track's length where the two overlap. The last camera stands for all that are newer.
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
    returning: float
    """The least odds after more than a walk's time, since someone may come back at any hour and by any door."""
    edges: np.ndarray = EDGES


class Neighbours(NamedTuple):
    """For each camera, those that people come from or go to, as a sparse table."""

    first: np.ndarray
    cameras: np.ndarray
    reaches: np.ndarray
    """For each neighbour, the seconds within which to search."""


def route_tables(
    counts: RouteCounts, stated: Sequence[StatedLink], cameras: int, people: int
) -> tuple[Timing, Neighbours]:
    """Smooths the counts. A route with few transitions leans on the site's usual times, and on its own reverse."""
    _, destinations, seen = counts.histograms()
    tracks, seconds = padded(counts.traffic, cameras + 1).T
    usual, untimed = _usual_times(seen.sum(axis=0)), math.log(RETURN_CHANCE / (people + 1))
    returns = seen[:, EDGES > ANOTHER_DAY_SECONDS].sum() + RETURN_CHANCE * RETURN_PRIOR_PEOPLE
    returning = math.log(returns / (people + RETURN_PRIOR_PEOPLE) / (people + 1))

    # A track that no transition leads to shows a newcomer, and just as many tracks are a person's last.
    newcomers = (tracks - np.bincount(destinations, seen.sum(axis=1), cameras + 1)).clip(0)
    ending = (newcomers.sum() + 1) / (tracks.sum() + 2)
    new = (1 - SITE_NEW_WEIGHT) * (newcomers + 4 * ending) / (tracks + 4) + SITE_NEW_WEIGHT * ending
    rates = (tracks + 1) / (seconds + (seconds.sum() + PRIOR_SECONDS) / (tracks.sum() + 1))
    shares = rates / max(rates[tracks > 0].sum(), rates.max())
    arriving = np.log(shares / (rates * new))

    # Those who leave a camera take a known route, or else turn up anywhere, in proportion to each camera's traffic.
    origins, destinations, seen, back = _with_reverses(counts.plus(_as_counts(stated)))
    trusted = (seen.sum(axis=1) + REVERSE_WEIGHT * back - DISCOUNT).clip(0)
    anywhere = DESTINATION_PRIOR + np.bincount(origins, seen.sum(axis=1).clip(0, DISCOUNT), cameras + 1)
    going_on = max(1 - ending, LEAST_GOING_ON) / ending
    leaving = np.log(going_on * anywhere / (anywhere + np.bincount(origins, trusted, cameras + 1)))
    origins, destinations, seen, trusted = (each[trusted > 0] for each in (origins, destinations, seen, trusted))
    lift = 1 + trusted / (anywhere[origins] * shares[destinations])

    # On a site that has been watched briefly, few tracks have had the time to be followed after a long gap.
    exposure = np.maximum(1 - EDGES / (seconds.max() + PRIOR_SECONDS), LEAST_EXPOSURE)
    times = np.vstack([usual, _route_times(seen, usual) * lift[:, None]])
    by_gap = np.log(times / (np.append(1, np.diff(EDGES)) * exposure)).astype(np.float32)

    routes, fastest = np.zeros((cameras + 1, cameras + 1), np.int32), np.zeros(len(by_gap))
    routes[origins, destinations] = 1 + np.arange(len(origins))
    for link in stated:
        fastest[routes[[link.first, link.second], [link.second, link.first]]] = link.min_seconds
    likely = by_gap[1:] + (leaving[origins] + arriving[destinations])[:, None] > math.log(SCANNED_ODDS)
    timing = Timing(routes, by_gap, leaving, arriving, _length_odds(counts.lengths), fastest, untimed, returning)
    return timing, _neighbours(origins, destinations, (likely * EDGES).max(axis=1), cameras)


def _length_odds(seen: np.ndarray) -> np.ndarray:
    """The log-odds for each length of a chain. Where everyone passes two cameras, a third track is unlikely."""
    lengths = np.arange(LONGEST_CHAIN + 1)
    ending = (seen.sum() + 1) / (seen @ lengths + 2)
    expected = seen.sum() * ending * (1 - ending) ** (lengths - 1.0)
    expected[-1] /= ending
    near = np.exp(-0.5 * (np.log(lengths[1:, None] / lengths[1:]) / 0.15) ** 2)
    return np.append(0, LENGTH_WEIGHT * np.log((near @ seen[1:] + LENGTH_PRIOR) / (near @ expected[1:] + LENGTH_PRIOR)))


def _usual_times(seen: np.ndarray) -> np.ndarray:
    """The share of the site's transitions in each bin. At first, short gaps are expected, with a long tail."""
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
    first, second = np.divmod(pairs[longest > 0], CAMERA_CODES)
    return Neighbours(np.searchsorted(first, np.arange(cameras + 1)), second, longest[longest > 0] + TRACK_SECONDS)


def _as_counts(stated: Sequence[StatedLink]) -> RouteCounts:
    """Counts each stated link as a few transitions already seen, each way."""
    codes, counts = [np.zeros(0, np.int64)], [np.zeros(0)]
    for first, second, least, most in stated:
        low, high = bin_of(np.array([least, most or least + USUAL_WALK_SECONDS]))
        for origin, destination in ((first, second), (second, first)):
            codes.append((origin * CAMERA_CODES + destination) * BINS + np.arange(low, high + 1))
            counts.append(np.full(high + 1 - low, STATED_TRANSITIONS / (high + 1 - low)))
    return RouteCounts(np.concatenate(codes), np.concatenate(counts))
