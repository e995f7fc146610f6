"""One person's sightings as video, in which nobody outside their box can be recognised."""

import logging
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import cv2
import msgspec
import numpy as np

from crosscam.client.exports.film import draw_label, write_film
from crosscam.client.exports.footage import TrackFootage
from crosscam.client.exports.output import Outputs, file_for_each
from crosscam.client.exports.seeking import frame_rate
from crosscam.errors import InputError
from crosscam.media.pictures import CROP_HEIGHT, blank, cut
from crosscam.messages import Crop, Source
from crosscam.results import Sighting
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.times import for_people

log = logging.getLogger(__name__)

BLUR_CELLS = 12
"""The picture is averaged into so many cells along its longer side. Unlike a mild blur, that cannot be reversed."""
SLIDE_SHAPE = (CROP_HEIGHT + 64, 320, 3)
SLIDE_GREY, CAPTION_WHITE = 64, (255, 255, 255)

Shot = tuple[float, np.ndarray]


def write_person(store: SiteStore, output: Path, identity: int) -> list[Path]:
    """A file for each recording. What no recording shows becomes a slide for each crop, in a file for each camera."""
    filmed: dict[Source, list[TrackRecord]] = defaultdict(list)
    cropped: dict[Source, list[TrackRecord]] = defaultdict(list)
    tracks = store.history.tracks_of(identity)
    for track in tracks:
        sources = {part.source for part in TrackFootage(store, track).parts}
        for source in sources:
            filmed[source].append(track)
        if not sources and _pictured_crops(store, track):
            cropped[Source("", "crops", track.camera, "crops", "", 0, "")].append(track)
    if not (filmed or cropped):
        if any(track.weight for track in tracks):
            raise InputError(f"identity {identity} has no pictures, because it was stored from embeddings alone")
        raise InputError(f"identity {identity} has no crops, and no recording of it is at hand")
    if cropped:
        log.warning("%d sightings have no recording at hand, so their crops stand in", sum(map(len, cropped.values())))
    files, outputs = file_for_each([*filmed, *cropped], output, ".mp4"), Outputs(store)
    for source, path in files:
        rate = frame_rate(source) if source in filmed else 1
        shots = _footage(store, source, filmed[source]) if source in filmed else _slides(store, cropped[source])
        with outputs.replacing(path) as draft:
            write_film(draft, _captioned(store, shots, rate), rate)
    return [path for _, path in files]


def write_archive(store: SiteStore, file: BinaryIO, identity: int, sightings: list[Sighting]) -> None:
    with tempfile.TemporaryDirectory(prefix="crosscam-") as folder, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("sightings.json", msgspec.json.format(msgspec.json.encode(sightings)))
        for video in write_person(store, Path(folder), identity):
            archive.write(video, video.name)


def _captioned(store: SiteStore, shots: Iterator[Shot], rate: float) -> Iterator[Shot]:
    """The time between sightings is cut out, so each picture says when it was taken."""
    seconds, previous = -1 / rate, -np.inf
    for time, picture in shots:
        seconds += time - previous if 0 < time - previous < 1 and rate > 1 else 1 / rate
        previous = time
        draw_label(picture, for_people(time, store.zone), 0, len(picture), CAPTION_WHITE)
        yield seconds, picture


def _footage(store: SiteStore, source: Source, tracks: list[TrackRecord]) -> Iterator[Shot]:
    for part in (part for track in tracks for part in TrackFootage(store, track).parts if part.source == source):
        for frame, corners in part.frames():
            picture = frame.picture()
            height, width = picture.shape[:2]
            cells = [max(1, BLUR_CELLS * side // max(height, width)) for side in (width, height)]
            blurred = cv2.resize(cv2.resize(picture, cells, interpolation=cv2.INTER_AREA), (width, height))
            cut(blurred, corners)[:] = cut(picture, corners)
            yield frame.time, blank(blurred, source.masks)


def _pictured_crops(store: SiteStore, track: TrackRecord) -> list[Crop]:
    return [crop for segment in store.segments(track.id) for crop in segment.crops if crop.image]


def _slides(store: SiteStore, tracks: list[TrackRecord]) -> Iterator[Shot]:
    for crop in (crop for track in tracks for crop in _pictured_crops(store, track)):
        pixels = cv2.imdecode(np.frombuffer(crop.image, np.uint8), cv2.IMREAD_COLOR)
        scale = CROP_HEIGHT / max(pixels.shape[:2])
        pixels = cv2.resize(pixels, [max(1, round(scale * side)) for side in pixels.shape[1::-1]])
        slide = np.full(SLIDE_SHAPE, SLIDE_GREY, np.uint8)
        top, left = ((outer - inner) // 2 for outer, inner in zip(SLIDE_SHAPE[:2], pixels.shape[:2], strict=True))
        slide[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        yield crop.time, slide
