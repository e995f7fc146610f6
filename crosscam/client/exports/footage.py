"""A sighting as its recording shows it, masks applied."""

import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from crosscam.client.exports.film import draw_box, write_film
from crosscam.client.exports.seeking import at_hand, frames_between
from crosscam.errors import NotFoundError
from crosscam.media import trajectories
from crosscam.media.pictures import encode_jpeg
from crosscam.media.video import Frame
from crosscam.messages import Source
from crosscam.results import Marked, Picture
from crosscam.store.history import LATEST
from crosscam.store.records import TrackRecord
from crosscam.store.site_store import SiteStore

FRAME_PIXELS, FRAME_QUALITY = 1280, 85
CLIP_PIXELS, CLIP_SECONDS, CLIP_RATE = 640, 4.0, 10


class Part(NamedTuple):
    """A track's smoothed boxes in one source."""

    source: Source
    rows: np.ndarray

    def row_at(self, time: float) -> np.void:
        return self.rows[np.abs(self.rows["time"] - time).argmin()]

    def frames(self, since: float = -np.inf, leeway: float = 0) -> Iterator[tuple[Frame, list[float]]]:
        """Each with the person's corners."""
        start = float(self.rows["time"][0])
        since = float(self.row_at(max(since, start))["time"])
        for frame in frames_between(self.source, since, self.end, min(leeway, since - start)):
            yield frame, self.row_at(frame.time)["box"].tolist()

    @property
    def end(self) -> float:
        return float(self.rows["time"][-1])


class TrackFootage:
    """`parts` are those whose recordings are at hand. A track has several where it runs from one file into the next."""

    def __init__(self, store: SiteStore, track: TrackRecord) -> None:
        self._track = track
        filmed = [segment for segment in store.segments(track.id) if segment.trajectory]
        sources = store.history.sources_of(segment.source for segment in filmed)
        self.parts = [
            Part(sources[source], trajectories.smoothed(np.concatenate([segment.rows() for segment in own])))
            for source, own in itertools.groupby(filmed, lambda segment: segment.source)
            if source in sources and at_hand(sources[source])
        ]

    def frames(self, since: float, leeway: float = 0) -> Iterator[tuple[Frame, list[float]]]:
        """At least one, from the moment nearest to this."""
        later = [part for part in self.parts if part.end >= since] or self.parts[-1:]
        frames = itertools.chain.from_iterable(part.frames(since, leeway) for part in later)
        if not (first := next(frames, None)):
            raise NotFoundError(f"no recording of track {self._track.label} is at hand")
        return itertools.chain([first], frames)

    def typical_frame(self) -> tuple[Frame, list[float]]:
        """The quickest to decode of those from a fifth to four fifths of the way through."""
        seconds = self._track.end - self._track.start
        return next(self.frames(self._track.start + 0.8 * seconds, 0.6 * seconds))


def _picture(frame: Frame, boxes: list[Marked]) -> Picture:
    pixels = frame.picture()
    height, width = pixels.shape[:2]
    return Picture(round(frame.time, 3), encode_jpeg(pixels, FRAME_PIXELS, FRAME_QUALITY), width, height, boxes)


def frame_of(store: SiteStore, track: TrackRecord, at: float | None) -> Picture:
    trajectory = TrackFootage(store, track)
    frame, corners = trajectory.typical_frame() if at is None else next(trajectory.frames(at))
    return _picture(frame, [Marked.of(track.id, track.identity, corners)])


def clip_of(store: SiteStore, track: TrackRecord, since: float) -> bytes:
    def pictures() -> Iterator[tuple[float, np.ndarray]]:
        start, shown = None, -1
        for frame, corners in TrackFootage(store, track).frames(since):
            start = frame.time if start is None else start
            if (seconds := frame.time - start) > CLIP_SECONDS:
                return
            if round(seconds * CLIP_RATE) > shown:
                shown, picture = round(seconds * CLIP_RATE), frame.picture()
                scale = min(1, CLIP_PIXELS / max(picture.shape[:2]))
                picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
                draw_box(picture, [scale * side for side in corners], track.identity)
                yield seconds, picture

    file = io.BytesIO()
    write_film(file, pictures(), CLIP_RATE, "ultrafast")
    return file.getvalue()


def latest_frame(store: SiteStore, camera: str, latest_source: str) -> Picture | None:
    """From the camera's latest sighting. Where it has seen nobody, its latest recording's first."""
    history = store.history
    if not (place := next(history.places_before([camera], LATEST, -np.inf, 1), None)):
        source = history.sources_of([latest_source]).get(latest_source)
        frame = next(frames_between(source, source.start, np.inf), None) if source and at_hand(source) else None
        return _picture(frame, []) if frame else None
    try:
        frame, _ = TrackFootage(store, history.track(place[1])).typical_frame()
    except NotFoundError:
        return None
    boxes = []
    for track in history.tracks_in(camera, frame.time, frame.time):
        rows = [each.rows() for each in store.segments(track.id) if each.source == frame.source.id and each.trajectory]
        if rows:
            corners = Part(frame.source, np.concatenate(rows)).row_at(frame.time)["box"].tolist()
            boxes.append(Marked.of(track.id, track.identity, corners))
    return _picture(frame, boxes)
