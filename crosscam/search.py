"""Finds the stored identities that look like the person in a picture."""

from collections.abc import Callable, Sequence

import numpy as np

from crosscam import boxes
from crosscam.pictures import cut
from crosscam.results import Candidate, Sighting
from crosscam.runtime.detector import Detector
from crosscam.runtime.site_models import SiteModels
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore

CROP_ASPECT = 1.5
CROP_PIXELS = 640
"""A picture this much taller than wide, and no larger, is taken to be a crop already."""
PERSON_SCORE = 0.35
MOST_HITS = 16384


class Searcher:
    def __init__(self, store: SiteStore) -> None:
        store.start_milvus()
        self._store = store
        self._embedder = SiteModels().follow(store)
        self._detector: Detector | None = None
        self.model = self._embedder.card.name

    def people_in(self, picture: np.ndarray) -> np.ndarray:
        """Boxes, largest first. A crop is its own box."""
        height, width = picture.shape[:2]
        whole = np.array([[0, 0, width, height]])
        if height >= CROP_ASPECT * width and height <= CROP_PIXELS:
            return whole
        self._detector = self._detector or Detector()
        found = self._detector.detect(picture)
        found = found[found[:, 4] >= PERSON_SCORE, :4]
        # Detectors miss people who fill the picture, so a small upright one is still taken as a crop.
        if not len(found) and width < height <= CROP_PIXELS:
            return whole
        return found[np.argsort(-boxes.areas(found), kind="stable")]

    def candidates(
        self,
        picture: np.ndarray,
        box: np.ndarray,
        limit: int,
        where: tuple[Sequence[str], tuple[float, float]],
        describe: Callable[[TrackRecord], Sighting],
    ) -> list[Candidate]:
        query, (cameras, period) = self._embedder.embed(cut(picture, box))[None], where
        left, top, right, bottom = (round(float(side)) for side in box)
        wanted = 10 * limit
        while True:
            hits = self._store.vectors.search(
                self.model, query, min(wanted, MOST_HITS), cameras=cameras, period=period
            )[0]
            cosines = {hit.track: hit.cosine for hit in hits}
            best: dict[int, TrackRecord] = {}
            for record in self._store.history.tracks(cosines):
                if record.identity:
                    best.setdefault(record.identity, record)
            if len(best) >= limit or len(hits) < wanted:
                return [
                    Candidate(
                        identity,
                        round(cosines[record.id], 3),
                        describe(record),
                        (left, top, right - left, bottom - top),
                    )
                    for identity, record in list(best.items())[:limit]
                ]
            wanted *= 4
