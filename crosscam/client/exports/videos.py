"""The video exports: whole recordings with everyone's boxes, and one person with all around them blurred."""

import itertools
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

from crosscam.client.exports.film import draw_box, draw_label, write_film
from crosscam.client.exports.footage import parts_of
from crosscam.client.exports.frames import boxes_of, filmed_sources
from crosscam.client.exports.output import Outputs, file_for_each
from crosscam.client.exports.seeking import frame_rate, is_available
from crosscam.errors import InputError
from crosscam.media import video
from crosscam.media.pictures import CROP_HEIGHT, blank, cut
from crosscam.messages import Crop, Source
from crosscam.results import Sighting
from crosscam.runtime.supplied import lacks_pictures
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore
from crosscam.times import for_people

log = logging.getLogger(__name__)

BLUR_CELLS = 12
"""The picture is averaged into this many cells along its longer side, which unlike a mild blur cannot be undone."""
SLIDE_SHAPE = (CROP_HEIGHT + 64, 320, 3)
SLIDE_GREY, CAPTION_WHITE = 64, (255, 255, 255)

TimedPicture = tuple[float, np.ndarray]


def write_annotated(store: SiteStore, output: Path) -> list[Path]:
    """Writes each recording again, masked, with every person's box and identity drawn on."""
    sources = [source for source in filmed_sources(store) if source.kind != "live"]
    if not sources:
        if lacks_pictures(store.history):
            raise InputError("the store was made from embeddings, and has no pictures or recordings to annotate")
        raise InputError("the store has no recordings to annotate")
    if gone := next((source.location for source in sources if not is_available(source)), None):
        raise InputError(f"{gone}: moved or changed since the run; `crosscam run` on its new place records that")
    files, outputs = file_for_each(sources, output, ".mp4"), Outputs(store)
    for source, path in files:
        with outputs.replacing(path) as draft:
            write_film(draft, _annotated(store, source), frame_rate(source))
    return [path for _, path in files]


def _annotated(store: SiteStore, source: Source) -> Iterator[TimedPicture]:
    by_frame = itertools.groupby(boxes_of(store, source), lambda box: box.frame)
    next_frame, people = next(by_frame, (0, iter(())))
    for frame in video.read_frames(source):
        picture = frame.picture().copy()
        if frame.number == next_frame:
            for box in people:
                draw_box(picture, box.corners, box.track.identity)
            next_frame, people = next(by_frame, (0, iter(())))
        yield frame.time - source.start, picture


def write_person(store: SiteStore, output: Path, identity: int) -> list[Path]:
    """Writes a video for each recording of a person. Sightings without one become a slide show for each camera."""
    filmed: dict[Source, list[TrackRecord]] = defaultdict(list)
    cropped: dict[Source, list[TrackRecord]] = defaultdict(list)
    tracks = store.history.tracks_of(identity)
    for track in tracks:
        sources = {part.source for part in parts_of(store, track)}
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
        pictures = _blurred(store, source, filmed[source]) if source in filmed else _slides(store, cropped[source])
        with outputs.replacing(path) as draft:
            write_film(draft, _captioned(store, pictures, rate), rate)
    return [path for _, path in files]


def write_archive(store: SiteStore, file: BinaryIO, identity: int, sightings: list[Sighting]) -> None:
    with tempfile.TemporaryDirectory(prefix="crosscam-") as folder, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("sightings.json", msgspec.json.format(msgspec.json.encode(sightings)))
        for path in write_person(store, Path(folder), identity):
            archive.write(path, path.name)


def _captioned(store: SiteStore, pictures: Iterator[TimedPicture], rate: float) -> Iterator[TimedPicture]:
    """Cuts out the time between sightings, and writes on each picture when it was taken."""
    seconds, previous = -1 / rate, -np.inf
    for time, picture in pictures:
        seconds += time - previous if 0 < time - previous < 1 and rate > 1 else 1 / rate
        previous = time
        draw_label(picture, for_people(time, store.zone), 0, len(picture), CAPTION_WHITE)
        yield seconds, picture


def _blurred(store: SiteStore, source: Source, tracks: list[TrackRecord]) -> Iterator[TimedPicture]:
    for part in (part for track in tracks for part in parts_of(store, track) if part.source == source):
        for frame, corners in part.frames():
            picture = frame.picture()
            height, width = picture.shape[:2]
            cells = [max(1, BLUR_CELLS * side // max(height, width)) for side in (width, height)]
            blurred = cv2.resize(cv2.resize(picture, cells, interpolation=cv2.INTER_AREA), (width, height))
            cut(blurred, corners)[:] = cut(picture, corners)
            yield frame.time, blank(blurred, source.masks)


def _pictured_crops(store: SiteStore, track: TrackRecord) -> list[Crop]:
    return [crop for segment in store.readable_segments(track.id) for crop in segment.crops if crop.image]


def _slides(store: SiteStore, tracks: list[TrackRecord]) -> Iterator[TimedPicture]:
    for crop in (crop for track in tracks for crop in _pictured_crops(store, track)):
        pixels = cv2.imdecode(np.frombuffer(crop.image, np.uint8), cv2.IMREAD_COLOR)
        scale = CROP_HEIGHT / max(pixels.shape[:2])
        pixels = cv2.resize(pixels, [max(1, round(scale * side)) for side in pixels.shape[1::-1]])
        slide = np.full(SLIDE_SHAPE, SLIDE_GREY, np.uint8)
        top, left = ((outer - inner) // 2 for outer, inner in zip(SLIDE_SHAPE[:2], pixels.shape[:2], strict=True))
        slide[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        yield crop.time, slide
