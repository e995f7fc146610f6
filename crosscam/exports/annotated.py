"""The recordings again, masked, with each person's box and identity drawn on."""

import colorsys
import itertools
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from crosscam import video
from crosscam.errors import InputError
from crosscam.exports.frames import Box, boxes_of, filmed_sources
from crosscam.exports.output import file_for_each, replacing
from crosscam.messages import Source
from crosscam.store.site_store import SiteStore

MILLISECOND = Fraction(1, 1000)
UNIDENTIFIED_GREY = (160, 160, 160)


def write_videos(store: SiteStore, output: Path) -> list[Path]:
    sources = [source for source in filmed_sources(store) if source.kind != "live"]
    if not sources:
        raise InputError("the store has no recordings to annotate")
    for source in sources:
        path = Path(source.location)
        if not path.exists() or video.fingerprint(path) != source.fingerprint:
            raise InputError(f"{path}: moved or changed since the run; `crosscam run` on its new place records that")
    files = file_for_each(sources, output, ".mp4")
    for source, path in files:
        with replacing(store, path) as draft:
            _write(store, source, draft)
    return [path for _, path in files]


def _write(store: SiteStore, source: Source, path: Path) -> None:
    footage = video.probe(Path(source.location))
    by_frame = itertools.groupby(boxes_of(store, source), lambda box: box.frame)
    next_frame, people = next(by_frame, (0, iter(())))
    with av.open(f"file:{path}", "w") as container:
        rate = Fraction(source.fps or 1 / footage.codec.interval).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "23"})
        stream.height, stream.width = (side + side % 2 for side in footage.size)
        stream.codec_context.time_base = MILLISECOND
        shown_at = -1
        for frame in video.read_frames(source):
            picture = frame.picture().copy()
            if frame.number == next_frame:
                for box in people:
                    _draw(picture, box)
                next_frame, people = next(by_frame, (0, iter(())))
            annotated = av.VideoFrame.from_ndarray(picture, "bgr24")
            annotated.pts = shown_at = max(shown_at + 1, round((frame.time - source.start) / MILLISECOND))
            annotated.time_base = MILLISECOND
            container.mux(stream.encode(annotated))
        container.mux(stream.encode())


def _draw(picture: np.ndarray, box: Box) -> None:
    identity = box.track.identity
    # Steps of the golden ratio keep neighbouring numbers far apart in hue.
    colour = (
        [round(255 * part) for part in colorsys.hsv_to_rgb(identity * 0.618 % 1, 0.7, 1)]
        if identity
        else UNIDENTIFIED_GREY
    )
    left, top, right, bottom = map(round, box.corners)
    line = max(1, round(len(picture) / 360))
    cv2.rectangle(picture, (left, top), (right, bottom), colour, line)
    label, font, scale = str(identity or "?"), cv2.FONT_HERSHEY_SIMPLEX, 0.5 * line
    (width, height), _ = cv2.getTextSize(label, font, scale, line)
    base = max(top, height + 2 * line)
    cv2.rectangle(picture, (left, base - height - 2 * line), (left + width + 2 * line, base), colour, cv2.FILLED)
    cv2.putText(picture, label, (left + line, base - 2 * line), font, scale, (0, 0, 0), line, cv2.LINE_AA)
