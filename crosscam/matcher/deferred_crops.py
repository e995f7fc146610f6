"""Embeds the crops that a reid-worker left for later because it was behind, and has their tracks linked."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from crosscam.errors import ModelError, StoreError, first_line
from crosscam.matcher.assembly import weighted_mean
from crosscam.matcher.association.linker import Linker
from crosscam.store.files import DamagedError
from crosscam.store.site_store import SiteStore

if TYPE_CHECKING:
    from crosscam.runtime.embedder import Embedder

log = logging.getLogger(__name__)

TRACKS_AT_ONCE = 4
"""Few, because the live cameras' own crops may queue behind them."""
PAUSE_SECONDS = 5.0
"""How long it waits when nothing is left, and after a sign that the workers are still behind."""


class DeferredCrops:
    """Works through the history's list of tracks with unembedded crops. Another thread reads and embeds them."""

    def __init__(self, store: SiteStore, linker: Linker) -> None:
        self._store, self._linker, self._thread = store, linker, ThreadPoolExecutor(1, "deferred crops")
        self._under_way: dict[str, Future[tuple[np.ndarray, float] | None]] = {}
        self._paused_until = 0.0

    def step(self, embedder: Callable[[], "Embedder"]) -> None:
        """Takes the finished embeddings, and starts on the next tracks. It never waits."""
        changes = self._linker.changes
        for track in [track for track, future in self._under_way.items() if future.done()]:
            if embedded := self._under_way.pop(track).result():
                self._apply(track, *embedded)
            changes.unembedded[track] = False
        if any(changes.unembedded.values()):
            self._paused_until = time.monotonic() + PAUSE_SECONDS
        if self._under_way or time.monotonic() < self._paused_until:
            return
        listed = self._store.history.unembedded_tracks(TRACKS_AT_ONCE + len(changes.unembedded))
        for track in [track for track in listed if track not in changes.unembedded][:TRACKS_AT_ONCE]:
            self._under_way[track] = self._thread.submit(self._embed, embedder(), track)
        if not self._under_way:
            self._paused_until = time.monotonic() + PAUSE_SECONDS

    def _embed(self, embedder: "Embedder", track: str) -> tuple[np.ndarray, float] | None:
        try:
            (segments,) = embedder.embed_tracks([self._store.files.read(track)])
            return weighted_mean([crop for segment in segments for crop in segment.crops])
        except DamagedError:
            return None  # It has been erased meanwhile, or `crosscam doctor` names it.
        except (StoreError, ModelError):
            raise
        except Exception as error:
            log.warning("The crops of track %s cannot be embedded: %s", track, first_line(error))
            return None

    def _apply(self, name: str, vector: np.ndarray, weight: float) -> None:
        linker, changes = self._linker, self._linker.changes
        track = linker.gallery.get(name)
        record = track.record if track else changes.tracks.get(name) or next(self._store.history.tracks([name]), None)
        if not record:
            return
        record.weight, changes.tracks[name], changes.vectors[name] = weight, record, vector.tobytes()
        if track:
            linker.set_vector(track, vector)
            linker.reconsider(track)
