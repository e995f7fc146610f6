"""What a batch must be like before any of it is applied. The decoder has checked only its types."""

import itertools
import math
import re

import numpy as np

from crosscam.matcher.association.compiling import entry
from crosscam.messages import TRAJECTORY_ROW, Segment, TrackBatch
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
    if not (-LAST_SECOND < segment.start <= segment.end < LAST_SECOND and abs(segment.held_until) < LAST_SECOND):
        return "impossible times"
    if segment.crops or segment.switch_candidates or segment.gaps:
        pairs = itertools.chain(*segment.switch_candidates, *segment.gaps)
        if not _are_times(*(crop.time for crop in segment.crops), *pairs):
            return "impossible times"
    if segment.trajectory and (
        len(segment.trajectory) % TRAJECTORY_ROW.itemsize or not _is_sound(segment.rows(), LAST_SECOND)
    ):
        return "a damaged trajectory"
    for crop in segment.crops if dimensions is not None else ():
        if len(crop.embedding) != 4 * (dimensions or 0) or not _is_tame(np.frombuffer(crop.embedding, np.float32)):
            return "a damaged embedding"
    return None


def _are_times(*times: float) -> bool:
    return all(abs(time) < LAST_SECOND for time in times)


# A thousand cameras send ten thousand segments a second, so the next two are compiled. NaN fails every comparison.


@entry()
def _is_tame(values: np.ndarray) -> bool:
    tame = True
    for value in values:
        tame &= abs(value) < LARGEST_VALUE
    return tame


@entry()
def _is_sound(rows: np.ndarray, last_second: float) -> bool:
    sound, before = True, -last_second
    for row in rows:
        sound &= before <= row.time < last_second
        before = row.time
        for side in range(4):
            sound &= abs(row.box[side]) < LARGEST_VALUE
    return sound
