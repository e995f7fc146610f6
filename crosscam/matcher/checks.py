"""What a batch must be like before any of it is applied. The decoder has checked only its types."""

import math
import re

import numpy as np

from crosscam.messages import TRAIL_ROW, Segment, TrackBatch
from crosscam.times import LAST_SECOND

TRACK_ID = re.compile(r"[0-9a-f]{16}")
"""It becomes a file's name and Milvus's key."""
LARGEST_VALUE = 1e6
"""Of a box or an embedding. Far beyond it, their squares overflow."""


def check(batch: TrackBatch, dimensions: int | None) -> str | None:
    """The first fault. `dimensions` is None where the crops will be embedded again."""
    if not _are_times(batch.time, batch.source.start) or math.isnan(batch.watermark):
        return "it has no time"
    if not batch.source.camera or "\n" in batch.source.camera:
        return "its camera has no usable name"
    for segment in batch.segments:
        if not TRACK_ID.fullmatch(segment.track):
            return "a track's id is not 16 hex digits"
        if fault := _check_segment(segment, dimensions):
            return f"track {segment.track} has {fault}"
    return None


def _check_segment(segment: Segment, dimensions: int | None) -> str | None:
    moments = [crop.time for crop in segment.crops] + [
        part for pair in (*segment.doubts, *segment.gaps) for part in pair
    ]
    if not _are_times(segment.start, segment.end, segment.held_until, *moments) or segment.end < segment.start:
        return "impossible times"
    if len(segment.trail) % TRAIL_ROW.itemsize:
        return "a damaged trail"
    if segment.trail:
        rows = segment.rows()
        if not (_is_tame(rows["box"]) and _are_times(*rows["time"].tolist()) and (np.diff(rows["time"]) >= 0).all()):
            return "a damaged trail"
    if dimensions is not None and (embeddings := [crop.embedding for crop in segment.crops]):
        whole = set(map(len, embeddings)) == {4 * dimensions}
        if not whole or not _is_tame(np.frombuffer(b"".join(embeddings), np.float32)):
            return "a damaged embedding"
    return None


def _are_times(*times: float) -> bool:
    return all(abs(time) < LAST_SECOND for time in times)


def _is_tame(values: np.ndarray) -> bool:
    return bool(np.abs(values).max(initial=0) < LARGEST_VALUE)  # The maximum is NaN if any value is.
