"""Carries the matcher's gallery over to another model, so that everyone keeps their identity."""

import logging

from msgspec.structs import replace

from crosscam.errors import ModelError
from crosscam.matcher.assembly import weighted_mean
from crosscam.matcher.association.appearance import Appearance
from crosscam.matcher.association.linker import Linker
from crosscam.matcher.indexing import Indexing
from crosscam.runtime.site_models import SiteModels, card_of
from crosscam.store.expiry import Expiry
from crosscam.store.site_store import SiteStore
from crosscam.store.versions import Version, Versions
from crosscam.store.writer import Writer

log = logging.getLogger(__name__)


class Changeover:
    """A change of model in progress. The old model stays in use until the new one has embedded every track."""

    def __init__(self, store: SiteStore, models: SiteModels, version: Version, writer: Writer) -> None:
        self._store, self.version, self._writer = store, version, writer
        self.indexing = Indexing(store, lambda: models.load(card_of(store, version)), writer.epoch)
        if count := store.history.count_tracks():
            log.info("Changing to %s, once it has embedded the %d stored tracks", version.reference, count)

    def ready(self) -> bool:
        """Returns whether the new model has nearly caught up. One that cannot be loaded loses its promotion."""
        try:
            return self.indexing.advance(wait=False)
        except ModelError as error:
            log.error("%s; the model stays as it is", error)
            Versions(self._store.history).withdraw(self.version)
            return False

    def carry_over(self, old: Linker, old_model: str) -> Linker:
        """Returns a linker for the new model, which takes over at its first commit. Commit the old linker first."""
        self.indexing.finish()
        embedder, tracks = self.indexing.embedder, [old.gallery.tracks[slot] for slot in old.gallery.slots()]
        vectors = self._store.vectors.get(self.version.model, [each.record.id for each in tracks])
        in_view = [each.record.id for each in tracks if each.record.open]
        stored = map(self._store.readable_segments, in_view)
        segments = dict(zip(in_view, embedder.embed_tracks(stored), strict=True))
        # Travel times and clocks depend on no model, so they carry over.
        linker = old.emptied(Appearance.unknown(embedder.dimensions), old.agenda)
        for track in tracks:
            crops = [crop for segment in segments.get(track.record.id, ()) for crop in segment.crops]
            vector = weighted_mean(crops)[0] if crops else vectors.get(track.record.id)
            linker.add(replace(track), vector)
        linker.learn(afresh=True)  # Learn from the current identities, before the new model can move any track.
        linker.changes.open_segments |= {track: segments[track] for track in in_view if segments[track]}
        linker.changes.new_model = {
            "model": self.version.model,
            "model_reference": self.version.reference,
            "dimensions": embedder.dimensions,
            "indexed": 1,
        }
        self._drop_stale_vectors(old_model, in_view)
        return linker

    def _drop_stale_vectors(self, old_model: str, in_view: list[str]) -> None:
        """Drops earlier models' vectors. The old model's stay for a quick roll-back, except those of open tracks."""
        vectors, expiry = self._store.vectors, Expiry(self._store.history)
        earlier = set(expiry.models()) - {old_model, self.version.model}
        self._writer.check()  # So the list holds no model that a successor has added.
        for model in earlier:
            vectors.drop(model)
            expiry.remove_model(model)
        if in_view and vectors.is_sound(old_model):
            vectors.delete(old_model, in_view)
