"""The demo's models. Unlike a run, it takes others where the defaults cannot be had, and says so."""

import logging
from typing import NamedTuple

from crosscam.errors import ModelError
from crosscam.models import catalogue, weights

log = logging.getLogger(__name__)


class Models(NamedTuple):
    detector: str
    embedder: str


def ready_models(embedder: str | None = None) -> Models:
    """Downloads and builds them. An embedder that the user names is never replaced."""
    detector = _either(catalogue.DEFAULT_DETECTOR, catalogue.HUB_DETECTOR)
    if embedder:
        weights.graph(catalogue.embedder_card(embedder))
    return Models(detector, embedder or _either(catalogue.DEFAULT_EMBEDDER, catalogue.HUB_EMBEDDER))


def can_be_had(*names: str) -> bool:
    try:
        for name in names:
            weights.graph(catalogue.CATALOGUE[name])
    except ModelError as error:
        log.warning("%s", error)
        return False
    return True


def _either(default: str, other: str) -> str:
    if can_be_had(default):
        return default
    log.info("The demo uses %s from Hugging Face in place of %s. It is less accurate.", other, default)
    weights.graph(catalogue.CATALOGUE[other])
    return other
