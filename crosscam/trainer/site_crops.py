"""Reads a store's crops as training data, with the newest tracks held out. They are never written to a file."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crosscam.errors import InputError
from crosscam.messages import Crop
from crosscam.runtime.supplied import lacks_pictures, require_network
from crosscam.store.expiry import Expiry
from crosscam.store.files import DamagedError
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.trainer import MOST_CROPS
from crosscam.trainer.datasets import Sample
from crosscam.trainer.splitting import Crops

CROPS_PER_TRACK = 6
HELD_OUT_SHARE = 0.15
MOST_HELD_OUT = 700
FEWEST_HELD_OUT = 40
FEWEST_TRACKS = 160
FEWEST_PEOPLE = 20


class TooLittleError(InputError):
    """The store has too few tracks or people to learn from and to judge the result."""


@dataclass(frozen=True)
class StoredTrack:
    record: TrackRecord
    crops: list[Crop]

    def samples(self, person: object) -> list[Sample]:
        camera, track = self.record.camera, self.record.id
        return [Sample(Path(track, str(n)), str(person), camera, crop.image) for n, crop in enumerate(self.crops)]


@dataclass(frozen=True)
class SiteCrops:
    """A site's tracks, split into training and held-out ones. Each list is in the order that the matcher saw them."""

    train: list[StoredTrack]
    held_out: list[StoredTrack]
    """The newest tracks, because the model in use cannot have been trained on those either."""

    def crops(self) -> tuple[Crops, list[np.ndarray]]:
        """Returns the training crops, grouped by stored identity, and the indices of each track's crops among them."""
        by_person = sorted(self.train, key=lambda track: track.record.identity or 0)
        people = itertools.groupby(by_person, lambda track: track.record.identity)
        crops = Crops([[each for track in own for each in track.samples(person)] for person, own in people])
        ends = np.cumsum([len(track.crops) for track in by_person])
        indices = np.split(np.arange(len(crops)), ends[:-1])
        places = dict(zip((track.record.id for track in by_person), indices, strict=True))
        return crops, [places[track.record.id] for track in self.train]


def read_site_crops(store: SiteStore, most_crops: int, seconds: float) -> SiteCrops:
    """Reads the newest tracks, up to about `most_crops` crops. Those that expire within `seconds` are left out."""
    require_network(store.history, "be adapted")
    if lacks_pictures(store.history):  # A model adapted here could never be promoted.
        raise InputError("this store has tracks with no pictures, so its model can be neither adapted nor changed")
    tracks, people, crops = [], set(), 0
    for track in _usable(store, seconds):
        tracks.append(track)
        people.add(track.record.identity)
        crops += len(track.crops)
        enough = len(tracks) >= FEWEST_TRACKS and len(people) >= FEWEST_PEOPLE
        if crops >= (most_crops if enough else MOST_CROPS):
            break
    tracks.sort(key=lambda track: track.record.serial)
    held = min(MOST_HELD_OUT, max(FEWEST_HELD_OUT, round(HELD_OUT_SHARE * len(tracks))))
    if len(tracks) < FEWEST_TRACKS or len(people) < FEWEST_PEOPLE:
        raise TooLittleError(
            f"too little footage to adapt: it takes {FEWEST_TRACKS} tracks with a clear crop and {FEWEST_PEOPLE} "
            f"people that retention keeps meanwhile, and the store has {len(tracks)} and {len(people)}"
        )
    return SiteCrops(tracks[:-held], tracks[-held:])


def _usable(store: SiteStore, seconds: float) -> Iterator[StoredTrack]:
    expiry = Expiry(store.history)
    cutoff = expiry.cutoff()
    expiring = set(expiry.due("tracks", cutoff + seconds, -1)) if cutoff else set()
    for record in store.history.newest_tracks():
        if record.identity and not record.open and record.id not in expiring:
            try:
                clear = [crop for segment in store.segments(record.id) for crop in segment.crops if crop.clear]
            except DamagedError:  # The track may also have just been erased.
                continue
            if clear:
                yield StoredTrack(record, clear[:: math.ceil(len(clear) / CROPS_PER_TRACK)])
