"""The recordings again, masked, with each person's box and identity drawn on."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from crosscam.client.exports.film import draw_box, write_film
from crosscam.client.exports.frames import boxes_of, filmed_sources
from crosscam.client.exports.output import Outputs, file_for_each
from crosscam.client.exports.seeking import at_hand, frame_rate
from crosscam.errors import InputError
from crosscam.media import video
from crosscam.messages import Source
from crosscam.runtime.supplied import lacks_pictures
from crosscam.store.site_store import SiteStore


def write_videos(store: SiteStore, output: Path) -> list[Path]:
    sources = [source for source in filmed_sources(store) if source.kind != "live"]
    if not sources:
        if lacks_pictures(store.history):
            raise InputError("the store was made from embeddings, and has no pictures or recordings to annotate")
        raise InputError("the store has no recordings to annotate")
    if gone := next((source.location for source in sources if not at_hand(source)), None):
        raise InputError(f"{gone}: moved or changed since the run; `crosscam run` on its new place records that")
    files, outputs = file_for_each(sources, output, ".mp4"), Outputs(store)
    for source, path in files:
        with outputs.replacing(path) as draft:
            write_film(draft, _annotated(store, source), frame_rate(source))
    return [path for _, path in files]


def _annotated(store: SiteStore, source: Source) -> Iterator[tuple[float, np.ndarray]]:
    by_frame = itertools.groupby(boxes_of(store, source), lambda box: box.frame)
    next_frame, people = next(by_frame, (0, iter(())))
    for frame in video.read_frames(source):
        picture = frame.picture().copy()
        if frame.number == next_frame:
            for box in people:
                draw_box(picture, box.corners, box.track.identity)
            next_frame, people = next(by_frame, (0, iter(())))
        yield frame.time - source.start, picture
