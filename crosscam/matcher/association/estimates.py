"""Quick log-odds for two decisions outside a revision: whether to cut a track, and which old identity to retrieve."""

from collections.abc import Sequence

import numpy as np

from crosscam.matcher.association.appearance import reliability, unit
from crosscam.matcher.association.calibration import ACROSS, WITHIN
from crosscam.matcher.association.gallery import GalleryTrack
from crosscam.matcher.association.linker import Linker
from crosscam.matcher.association.similarity import appearance_odds
from crosscam.matcher.association.timing import timing_odds
from crosscam.store.records import TrackRecord


def odds_of_staying(linker: Linker, track: GalleryTrack, vector: np.ndarray, weight: float) -> float:
    """The log-odds that new crops of a track, with this mean and weight, show the person of its earlier ones."""
    gallery = linker.gallery
    cosine = gallery.appearance.cosine(gallery.vectors[track.slot], vector, gallery.camera_number(track.record.camera))
    return _by_appearance(linker, cosine, reliability(track.record.weight), reliability(weight), WITHIN)


def odds_of_return(linker: Linker, pairs: Sequence[tuple[int, TrackRecord]], vectors: np.ndarray) -> np.ndarray:
    """For pairs of an identity and an evicted track, the log-odds of one person. `vectors` are those tracks'."""
    gallery, old = linker.gallery, linker.gallery.rows_for([record for _, record in pairs])
    groups = [gallery.groups[identity].slots for identity, _ in pairs]
    gallery.normalise(np.concatenate(groups))
    rows, places = np.append(old, gallery.columns[[slots[0] for slots in groups]]), np.arange(len(pairs))
    odds = timing_odds(places, len(pairs) + places, rows, linker.tables.timing)
    for place, embedding in enumerate(gallery.appearance.corrected(vectors, old["camera"])):
        weights = gallery.column["reliability"][groups[place]]
        cosine = float(unit(np.sqrt(weights) @ gallery.embeddings[groups[place]]) @ embedding)
        if (weight := float(weights.sum())) and (crops := pairs[place][1].weight):
            odds[place] += _by_appearance(linker, cosine, weight, reliability(crops), ACROSS)
    return odds


def _by_appearance(linker: Linker, cosine: float, first: float, second: float, kind: int) -> float:
    scales = linker.tables.scales
    return appearance_odds(cosine, first, second, tuple(scales.distributions[kind].tolist())) + scales.boldness
