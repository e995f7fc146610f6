"""Gets the linker's compiled code ready before the first track has to wait for it."""

import functools

import numpy as np

from crosscam.matcher.association.estimates import odds_of_return, odds_of_staying
from crosscam.matcher.association.gallery import GalleryTrack, Notes
from crosscam.matcher.association.linker import Linker
from crosscam.store.records import TrackRecord


@functools.cache
def warm_up() -> None:
    """Links one made-up track. The first time on a machine numba compiles, and after that it reads its cache."""
    linker, vector = Linker.empty(2), np.array([1, 0], np.float32)
    track = GalleryTrack(TrackRecord("", "", 0.0, 9.0, "", "", "", serial=1, weight=1.0), Notes(9.0))
    linker.advance("", 0.0)
    linker.add(track, vector)
    linker.reconsider(track)
    linker.finish(live=False)
    odds_of_staying(linker, track, vector, 1.0)
    odds_of_return(linker, [(track.group, track.record)], vector[None])
