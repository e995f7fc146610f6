"""Makes a model the store's own, embedding the stored crops again where Milvus lacks its vectors."""

import itertools
import logging

import numpy as np
from msgspec.structs import replace

from crosscam.config import Site
from crosscam.errors import InputError
from crosscam.matcher.assembly import weighted_mean
from crosscam.matcher.stage import MatcherStage, expire_all
from crosscam.runtime.catalogue import DEFAULT_EMBEDDER, embedder_card
from crosscam.runtime.embedder import Embedder
from crosscam.store.expiry import Expiry
from crosscam.store.history import History
from crosscam.store.site_store import SiteStore
from crosscam.store.writer import Writer

log = logging.getLogger(__name__)

PAGE = 500


def site_embedder(history: History, chosen: str | None = None, loaded: Embedder | None = None) -> Embedder:
    """The chosen model, or else the store's. One that is loaded already is kept if it is that model."""
    reference = chosen or history.fact("model_reference") or DEFAULT_EMBEDDER
    return loaded if loaded and loaded.card.reference == reference else Embedder(embedder_card(reference))


def start_matcher(store: SiteStore, writer: Writer, embedder: Embedder, site: Site, *, live: bool) -> MatcherStage:
    """Brings the store in line with the model and with the site's retention first."""
    if site.retention and (live or store.history.fact("retention")):
        writer.set_facts({"retention": site.retention.total_seconds()})
    expire_all(store, writer)  # A history from a backup can name files that have expired since.
    adopt_model(store, writer, embedder)
    return MatcherStage(store, writer, site.links)


def adopt_model(store: SiteStore, writer: Writer, embedder: Embedder) -> None:
    """Safe to interrupt: the model counts as indexed only when all of it is."""
    history, model = store.history, embedder.card.name
    previous = history.fact("model")
    if previous != model and previous:
        notes = history.matcher_state(previous, "memory")
        if any(track.open and not track.live for track in history.tracks(notes)):
            raise InputError(
                f"a run with {history.fact('model_reference')} is unfinished; run it again before changing model"
            )
        MatcherStage(store, writer).finish_live()
    if previous != model or not history.fact("indexed") or not store.vectors.exists(model):
        writer.set_facts({"indexed": ""})
        store.vectors.drop(model)
        Expiry(history).add_model(model)
        store.vectors.create(model, embedder.dimensions)
        if count := history.count_tracks():
            log.info("Embedding the %d stored tracks with %s", count, embedder.card.reference)
        tracks = (track for track in history.all_tracks() if track.weight)
        while page := list(itertools.islice(tracks, PAGE)):
            store.vectors.upsert(model, [(track, _vector(store, embedder, track.id)) for track in page])
    facts = {
        "model": model,
        "model_reference": embedder.card.reference,
        "dimensions": embedder.dimensions,
        "indexed": 1,
    }
    if previous != model:
        # The notes on recent tracks hold the other model's vectors, so all identities are found through Milvus.
        facts["forgotten_up_to"] = history.fact("last_serial") or 0
    writer.set_facts(facts, forget_notes_of=previous if previous != model else None)


def _vector(store: SiteStore, embedder: Embedder, track: str) -> np.ndarray:
    crops = [crop for segment in store.segments(track) for crop in segment.crops]
    vectors = embedder.embed_stored(crop.image for crop in crops)
    return weighted_mean(
        [replace(crop, embedding=vector.tobytes()) for crop, vector in zip(crops, vectors, strict=True)]
    )[0]
