"""What has been learned about a site, in a form to print."""

import numpy as np

from crosscam.matcher.appearance import Appearance
from crosscam.matcher.learning import Learned
from crosscam.matcher.routes import BINS_EACH_WAY, bin_of, seconds_of
from crosscam.results import Route, SiteKnowledge
from crosscam.state import unpack
from crosscam.store.history import History

FEWEST_PAIRS = 3
LONGEST_WALK_SECONDS = 600


def site_knowledge(history: History) -> SiteKnowledge:
    state = history.matcher_state(history.fact("model") or "", "learned")
    learned = Learned.restored(state)
    appearance = unpack(state["appearance"], Appearance) if "appearance" in state else Appearance(np.zeros(1))
    biases = {
        camera: round(float(np.linalg.norm(bias - appearance.site_bias)), 2)
        for camera, bias in sorted(appearance.camera_biases.items())
    }
    routes = [
        route
        for origin, destinations in sorted(learned.routes.linked.items())
        for destination, histogram in sorted(destinations.items())
        if origin != destination and (route := _route(origin, destination, histogram, learned.routes.pairs))
    ]
    same, strangers = round(learned.calibration.same, 2), round(learned.calibration.strangers, 2)
    return SiteKnowledge(history.fact("model_reference") or "", same, strangers, biases, routes)


def _route(origin: str, destination: str, histogram: np.ndarray, all_pairs: np.ndarray) -> Route | None:
    bins = np.arange(BINS_EACH_WAY, int(bin_of(np.array(LONGEST_WALK_SECONDS))))
    linked = histogram[bins]
    if linked.sum() < FEWEST_PAIRS:
        return None
    # People come back at any time, and long times span wide bins. A walk is where links are densest.
    density = linked / (all_pairs[bins] + all_pairs[bins].mean() / 4)
    if linked[0] >= FEWEST_PAIRS and density[0] >= density.max() / 2:
        return Route(origin, destination, "overlap", round(linked[0]), (0, 0, 0))
    walks = np.where(density >= density.max() / 3, linked, 0)
    edges = seconds_of(np.append(bins, bins[-1] + 1) - 0.5).clip(0)
    quick, usual, slow = np.interp([0.1, 0.5, 0.9], np.append(0, walks.cumsum()) / walks.sum(), edges).round().tolist()
    return Route(origin, destination, "walk", round(walks.sum()), (quick, usual, slow))
