"""Loads the embedders that a store's versions name."""

import threading
from pathlib import Path

from crosscam.engines.engine import CPU, Device
from crosscam.errors import ModelError, StoreError
from crosscam.models.catalogue import DEFAULT_EMBEDDER, ModelCard, embedder_card, store_model_card
from crosscam.models.weights import cache_folder
from crosscam.runtime.embedder import Embedder
from crosscam.runtime.supplied import check_model_change
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.versions import Version, Versions


def card_of(store: SiteStore, version: Version, cache: Path | None = None) -> ModelCard:
    """Returns the card of one of the store's model versions. Files that are in S3 are downloaded into `cache`."""
    if version.files:
        folder = store.files.local_model(version.model, version.files, cache or cache_folder("versions"))
        return embedder_card(str(folder))
    card = store_model_card(version.reference)
    if card.name != version.model:
        raise ModelError(f"{version.reference} has changed since this store took it; `crosscam run` adopts it")
    return card


class SiteModels:
    """Loads embedders once for a process, so that its stages share them. `chosen` is the `--reid` option, if given."""

    def __init__(self, chosen: str | None = None, device: Device = CPU) -> None:
        self.chosen, self.device = store_model_card(chosen) if chosen else None, device
        self._current: Embedder | None = None
        self._latest: Embedder | None = None
        self._loading = threading.Lock()

    def current(self) -> Embedder:
        """Returns the embedder that the matcher was last known to use."""
        assert self._current
        return self._current

    def use(self, embedder: Embedder) -> None:
        self._current = embedder

    def load(self, card: ModelCard) -> Embedder:
        with self._loading:
            known = next((each for each in (self._current, self._latest) if each and each.card.name == card.name), None)
            self._latest = known or Embedder(card, device=self.device)
            return self._latest

    def follow(self, store: SiteStore) -> Embedder:
        """Returns the embedder that the store now uses. While Redis is unreachable, it returns the last one known."""
        try:
            with store_errors():
                version = Versions(store.history).in_use()
        except StoreError:
            if not self._current:
                raise
            version = None
        if not self._current or (version and version.model != self._current.card.name):
            self.use(self.load(card_of(store, version) if version else embedder_card(DEFAULT_EMBEDDER)))
        return self.current()

    def preload(self, store: SiteStore) -> None:
        """Loads the model that a matcher will most likely start with, to make use of time that is spent waiting."""
        if self.chosen:
            check_model_change(store.history, self.chosen)
        self.load(self.chosen or self.wanted(store))

    @staticmethod
    def wanted(store: SiteStore, cache: Path | None = None) -> ModelCard:
        """Returns the card of the promoted model. A user's own file is taken as it is now, even if it has changed."""
        version = Versions(store.history).wanted()
        if version and version.files:
            return card_of(store, version, cache)
        return store_model_card(version.reference if version else DEFAULT_EMBEDDER)
