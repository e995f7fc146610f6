"""What the boxes of a track say: how it begins and ends, and whether it shows the same body as another."""

import math
from collections.abc import Sequence

import numpy as np

from crosscam import boxes
from crosscam.messages import TRAIL_ROW, Segment

VELOCITY_SECONDS = 0.8
TURN_SECONDS = 0.3
GAP_STRENGTH = 1.0
"""What a second without a detection counts for, beside a switch candidate's strength."""
SHARED_AREA = 0.5
"""Two boxes are apart when less than this share of the smaller one lies within the other."""
APART_SECONDS = 0.3
"""Tracks that are shown apart for longer than this are two people."""
DOUBLE_SECONDS = 3.0
"""So are tracks that are both followed for longer than this, however close."""


def rows_of(segments: Sequence[Segment]) -> np.ndarray:
    return np.frombuffer(b"".join([segment.trail for segment in segments]), TRAIL_ROW)


def motion_at(rows: np.ndarray, *, first: bool) -> tuple[float, ...]:
    """Centre x and y, height, and velocity x and y at one end of a trajectory."""
    times = rows["time"]
    if first:
        near = rows[: times.searchsorted(times[0] + VELOCITY_SECONDS, "right")]
    else:
        near = rows[times.searchsorted(times[-1] - VELOCITY_SECONDS) :]
    corners, times = near["box"].tolist(), near["time"]
    (x, y), (last_x, last_y) = (((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) for box in (corners[0], corners[-1]))
    # The added time makes a short trajectory's velocity tend to zero, and not to noise.
    seconds = float(times[-1] - times[0]) + 0.1
    height = sum(box[3] - box[1] for box in corners) / len(corners)
    return (*((x, y) if first else (last_x, last_y)), height, (last_x - x) / seconds, (last_y - y) / seconds)


def likeliest_switch(segments: Sequence[Segment], since: float, until: float) -> tuple[float, float] | None:
    """The last moment before, and the first after, the tracker's likeliest jump to someone else between two times.

    Where it jumped across a gap, the boxes in between show neither person.
    """
    gaps = [gap for segment in segments for gap in segment.gaps if since <= gap[0] and gap[1] <= until]
    strengths = {gap: GAP_STRENGTH * (gap[1] - gap[0]) for gap in gaps}
    for time, strength in (each for segment in segments for each in segment.doubts if since < each[0] < until):
        period = next((gap for gap in gaps if gap[0] < time < gap[1]), _instant(time))
        strengths[period] = strengths.get(period, 0) + strength
    return max(strengths, key=strengths.__getitem__, default=None)


def sharpest_turn(rows: np.ndarray, since: float, until: float) -> tuple[float, float] | None:
    """The same for a jump that the tracker did not notice: it is where the boxes change their course most."""
    times = rows["time"][(since < rows["time"]) & (rows["time"] <= until)]
    if not len(times):
        return None
    before, at, after = (
        boxes.interpolate(times + shift, rows["time"], rows["box"]) for shift in (-TURN_SECONDS, 0, TURN_SECONDS)
    )
    # Beyond the trajectory's ends the boxes seem to stand still, which is no turn.
    inside = (times - TURN_SECONDS >= rows["time"][0]) & (times + TURN_SECONDS <= rows["time"][-1])
    return _instant(float(times[(np.abs(before - 2 * at + after).sum(axis=1) * inside).argmax()]))


def _instant(time: float) -> tuple[float, float]:
    return math.nextafter(time, -math.inf), time


def are_doubles(ended: np.ndarray, other: np.ndarray) -> bool:
    """Whether two trajectories that overlap in time may be two boxes on one body, or one handing over to the other."""
    during = ended[ended["time"] >= other["time"][0]]
    if len(during) < 2:
        return True
    first, second = during["box"], boxes.interpolate(during["time"], other["time"], other["box"])
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    apart = sides.clip(0).prod(axis=1) < SHARED_AREA * np.minimum(boxes.areas(first), boxes.areas(second))
    return bool(apart.mean() < 1 and apart.mean() * (during["time"][-1] - during["time"][0]) <= APART_SECONDS)
