"""What has been learned about a site, and how it is learned from the gallery's own links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from crosscam.matcher.association import appearance, calibration
from crosscam.matcher.association.appearance import reliability
from crosscam.matcher.association.calibration import Calibration, Pairs, Scales
from crosscam.matcher.association.gallery import Gallery
from crosscam.matcher.association.route_tables import Neighbours, StatedLink, Timing, route_tables
from crosscam.matcher.association.routes import RouteCounts
from crosscam.matcher.association.similarity import USUAL_RELIABILITY, similarities

ROUTE_HALF_LIFE_TRACKS_PER_CAMERA = 10_000
CALIBRATION_TRACKS = 3000
"""The size of the sample. It takes the latest identities whole, since a large site's latest tracks hold no links."""
LINKED_STEPS = (1, 2, 3, 5)
STRANGER_STEPS = (1, 2, 3, 5, 8, 13)
"""The tracks are put in some order, and each is paired with those this many places on."""


class Tables(NamedTuple):
    """What has been learned, in the form that the compiled code reads."""

    scales: Scales
    timing: Timing
    neighbours: Neighbours


class Learned(Struct):
    """The site's travel times, and its model's calibration."""

    calibration: Calibration = field(default_factory=Calibration)
    finalised_routes: RouteCounts = field(default_factory=RouteCounts)
    recent_routes: RouteCounts = field(default_factory=RouteCounts)
    """Counted anew each time, so that a link which is taken back is unlearned."""
    cameras: int = 0
    people: int = 0
    """The site's numbers of cameras and people when this was learned."""
    stated: list[StatedLink] = []

    @property
    def routes(self) -> RouteCounts:
        return self.finalised_routes.plus(self.recent_routes)

    def tables(self, boldness: float) -> Tables:
        scales = self.calibration.scales(self.cameras, boldness)
        return Tables(scales, *route_tables(self.routes, self.stated, self.cameras, self.people))

    def count_routes(self, gallery: Gallery, finalising: np.ndarray) -> None:
        """Counts the recent transitions again, and moves those of the `finalising` slots to the permanent counts."""
        slots = gallery.slots()
        slots = slots[gallery.columns["group"][slots] > 0]
        if not len(slots):
            self.recent_routes = RouteCounts()
            return
        tracks, leaving = gallery.columns[slots], np.isin(slots, finalising)
        self.recent_routes = RouteCounts.of(tracks, ~tracks["finalised"] & ~leaving)
        if leaving.any():
            kept = 0.5 ** (leaving.sum() / len(gallery.cameras) / ROUTE_HALF_LIFE_TRACKS_PER_CAMERA)
            self.finalised_routes = self.finalised_routes.plus(RouteCounts.of(tracks, leaving), kept)


def _clear_slots(gallery: Gallery) -> np.ndarray:
    """The identified tracks that have a clear crop, oldest first."""
    slots = gallery.slots()
    return slots[(gallery.columns["group"][slots] > 0) & (gallery.columns["weight"][slots] >= 1)]


def learn_appearance(gallery: Gallery) -> None:
    slots = _clear_slots(gallery)
    if not len(slots):
        return
    people, cameras = gallery.columns["group"][slots], gallery.columns["camera"][slots]
    learned = gallery.appearance.relearned(gallery.vectors[slots], people, cameras, len(gallery.cameras))
    # An open track's embedding still changes, so the cohort has closed ones.
    latest = slots[::-1][np.sort(np.unique(people[::-1], return_index=True)[1])][: appearance.COHORT_PEOPLE]
    cohort = [track for track in map(gallery.tracks.__getitem__, latest.tolist()) if not track.record.open]
    learned.cohort = [track.record.serial for track in cohort]
    gallery.use(learned)
    learned.usual_hubness = _compare(gallery, gallery.cohort.slots, np.zeros((2, 0), np.int64))[1]
    gallery.cohort = gallery.cohort._replace(usual_hubness=learned.usual_hubness)


def _compare(gallery: Gallery, slots: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, float]:
    gallery.normalise(slots)
    return similarities(slots, pairs, gallery.columns, gallery.embeddings, gallery.cohort)


def calibrate(gallery: Gallery) -> Calibration:
    """Fits a calibration to the linker's own links and non-links, and to the people who were seen together."""
    slots = _clear_slots(gallery)
    _, newest, person = np.unique(gallery.columns["group"][slots][::-1], return_index=True, return_inverse=True)
    slots = slots[np.sort(np.argsort(-newest[person][::-1], kind="stable")[-CALIBRATION_TRACKS:])]
    tracks = gallery.columns[slots]
    people, cameras = tracks["group"], tracks["camera"]

    def sample(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> Pairs:
        found = _compare(gallery, slots, np.stack([first, second]))[0]
        return Pairs(found, weights, np.stack([cameras[first], cameras[second]]))

    first, second = _pairs_along(np.argsort(people, kind="stable"), LINKED_STEPS)
    first, second = first[same := people[first] == people[second]], second[same]
    linked = sample(first, second, np.full(len(first), calibration.PRESUMED_WEIGHT))

    # Strangers from anywhere, strangers in one camera, and strangers along the routes that the links took.
    by_camera = np.argsort(cameras, kind="stable")
    swapped = [np.stack([first, np.roll(by_camera, step)[np.argsort(by_camera)[second]]]) for step in (-11, 11)]
    orders = (np.random.default_rng(0).permutation(len(slots)), by_camera)
    first, second = np.hstack([*swapped, *(_pairs_along(order, STRANGER_STEPS) for order in orders)])
    # Each pair counts once, with its older track first.
    codes = np.minimum(first, second) * CALIBRATION_TRACKS + np.maximum(first, second)
    codes = np.sort(codes[people[first] != people[second]])
    first, second = np.divmod(codes[np.diff(codes, prepend=-1) > 0], CALIBRATION_TRACKS)
    together = (tracks["view"][first] == tracks["view"][second]) & (tracks["start"][second] <= tracks["end"][first])
    strangers = sample(first, second, np.where(together, 1, calibration.PRESUMED_WEIGHT))
    return Calibration.fit(_within_tracks(gallery, slots), linked, strangers)


def _pairs_along(order: np.ndarray, steps: Sequence[int]) -> np.ndarray:
    return np.hstack([np.stack([order[:-step], order[step:]]) for step in steps])


def _within_tracks(gallery: Gallery, slots: np.ndarray) -> np.ndarray:
    """How alike each track's own crops are. Crops have unit length, so the length of their mean tells."""
    slots = slots[gallery.columns["weight"][slots] >= 2]
    vectors, crops = gallery.vectors[slots], gallery.columns["weight"][slots]
    scatter = (1 - np.square(vectors).sum(axis=1)) * crops / (crops - 1)
    centred = np.square(gallery.appearance.centred(vectors, gallery.columns["camera"][slots])).sum(axis=1)
    shared = centred - scatter / crops
    return shared / np.maximum(shared + scatter, 1e-6) * USUAL_RELIABILITY / reliability(1.0)
