"""Whether one track takes up where another left off, in the same view."""

import numpy as np

LONGEST_GAP_SECONDS = 4.0
POSITION_SD = 0.15
DRIFT_SD = 0.25
"""In heights of the person, and heights a second."""
HEIGHT_SD = 0.15
CONTINUATION_ODDS = 30.0
VELOCITY_SECONDS = 0.8
COASTING_SECONDS = 2.0


def trail_end(rows: np.ndarray, *, first: bool) -> tuple[float, ...]:
    """Centre x and y, height, and velocity x and y at one end of a trail."""
    edge = rows[0 if first else -1]
    near = rows[np.abs(rows["time"] - edge["time"]) <= VELOCITY_SECONDS]
    centres = (near["box"][:, :2] + near["box"][:, 2:]) / 2
    # The added time makes a short trail's velocity tend to zero, and not to noise.
    velocity = (centres[-1] - centres[0]) / (near["time"][-1] - near["time"][0] + 0.1)
    height = np.mean(near["box"][:, 3] - near["box"][:, 1])
    return tuple(map(float, (*centres[0 if first else -1], height, *velocity)))


def continuation(exits: np.ndarray, entries: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """For pairs of trail ends, the odds that the second continues the first."""
    height = (exits[:, 2] + entries[:, 2]) / 2
    moved = (entries[:, :2] - exits[:, :2]) / height[:, None]
    velocity = (exits[:, 3:] + entries[:, 3:]) / 2 / height[:, None]
    variance = POSITION_SD**2 + (DRIFT_SD * seconds) ** 2
    missed = np.square(moved - velocity * np.minimum(seconds, COASTING_SECONDS)[:, None]).sum(axis=1) / variance
    resized = np.log(entries[:, 2] / exits[:, 2]) ** 2 / HEIGHT_SD**2 / (1 + seconds)
    odds = CONTINUATION_ODDS * POSITION_SD**2 / variance * np.exp(-missed / 2) / (1 + resized / 2)
    return np.nan_to_num(odds)
