"""Summarises what the matcher has learned about a site, for people to read."""

import numpy as np

from crosscam.matcher.association.calibration import ACROSS, SAME, STRANGERS, WITHIN
from crosscam.matcher.association.routes import EDGES
from crosscam.matcher.saved_state import restore_linker
from crosscam.results import Route, SiteKnowledge
from crosscam.store.history import History

FEWEST_PAIRS = 2
"""Number of transitions, each weighted by its probability, that a route needs before it is reported."""
CLOSE_SECONDS = 60.0
"""Added to each bin's width in the density, so that a few quick walks do not outweigh many ordinary ones."""


def site_knowledge(history: History) -> SiteKnowledge:
    """Returns the typical similarities, the cameras' biases and the routes, as of the last commit."""
    linker = restore_linker(history, tracks=False)
    names, biases = linker.gallery.cameras, linker.gallery.appearance.biases
    offsets = np.linalg.norm(biases[:-1] - biases[-1], axis=1).tolist()
    routes = [
        route
        for origin, destination, counts in zip(*linker.learned.routes.histograms(), strict=True)
        if origin != destination and (route := _route(names[origin], names[destination], counts))
    ]
    usual = linker.learned.calibration.distributions[ACROSS if len(names) > 1 else WITHIN].round(2).tolist()
    return SiteKnowledge(
        history.fact("model_reference") or "",
        min(usual[SAME], 1.0),
        usual[STRANGERS],
        {name: round(offset, 2) for name, offset in sorted(zip(names, offsets, strict=False))},
        sorted(routes, key=lambda route: (route.origin, route.destination)),
    )


def _route(origin: str, destination: str, counts: np.ndarray) -> Route | None:
    if counts.sum() < FEWEST_PAIRS:
        return None
    # People also return after any length of time, so only the bins where transitions are densest count as walks.
    density = np.convolve(counts[1:] / (np.diff(EDGES) + CLOSE_SECONDS), np.ones(7), "same")
    walks = np.where(density >= density.max() / 5, counts[1:], 0)
    if counts[0] >= max(FEWEST_PAIRS, walks.sum() / 2):
        return Route(origin, destination, "overlap", round(counts[0]), (0, 0, 0))
    if walks.sum() < FEWEST_PAIRS:
        return None
    quick, usual, slow = np.interp([0.1, 0.5, 0.9], np.append(0, walks.cumsum()) / walks.sum(), EDGES).round().tolist()
    return Route(origin, destination, "walk", round(walks.sum()), (quick, usual, slow))
