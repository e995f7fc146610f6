"""Publishes a store's model versions, and changes which is in use."""

import contextlib
from typing import Any

from crosscam.config import Site
from crosscam.matcher.starting import load_matcher
from crosscam.models.catalogue import ModelCard, embedder_card
from crosscam.models.facts import FACTS_FILE, WEIGHTS_FILE
from crosscam.results import ModelVersion
from crosscam.runtime.site_models import SiteModels, card_of
from crosscam.runtime.supplied import check_model_change
from crosscam.store.site_store import SiteStore
from crosscam.store.versions import Version, Versions
from crosscam.store.writer import BusyError, Writer


def publish(store: SiteStore, card: ModelCard, **origin: Any) -> Version:
    """Lists a model as a version. A trained one's files are stored first, so that any worker can load it."""
    versions = Versions(store.history)
    if card.format != "trained" or not card.path:
        return versions.add(card.name, card.reference)
    if (known := versions.of(card.name)) and known.files:
        return known
    names = [*(file.name for file in card.files), FACTS_FILE, WEIGHTS_FILE]
    names = [name for name in names if (card.path / name).exists()]
    store.files.write_model(card.name, {name: (card.path / name).read_bytes() for name in names})
    return versions.add(card.name, files=names, **origin)


def promote(store: SiteStore, which: int | str) -> ModelVersion:
    """Changes the store's model to `which`: a version's number, or anything that `--reid` takes."""
    versions, models = Versions(store.history), SiteModels()
    listed = versions.numbered(which) if isinstance(which, int) else None
    card = card_of(store, listed) if listed else embedder_card(str(which))
    check_model_change(store.history, card)
    models.load(card)  # So that a model that does not load changes nothing.
    version = listed or publish(store, card)
    versions.promote(version)
    return _take_effect(store, models, version)


def roll_back(store: SiteStore) -> ModelVersion:
    versions, models = Versions(store.history), SiteModels()
    earlier, latest = versions.before_wanted(), versions.wanted()
    assert latest
    card = card_of(store, earlier)
    check_model_change(store.history, card)
    models.load(card)
    versions.withdraw(latest)
    return _take_effect(store, models, earlier)


def _take_effect(store: SiteStore, models: SiteModels, version: Version) -> ModelVersion:
    """A running matcher changes over by itself. Where there is none, this process does."""
    with contextlib.suppress(BusyError), Writer(store.history) as writer:
        load_matcher(store, writer, models, Site(), live=False)
    return ModelVersion.of(version, store.history.fact("model"), version.model)
