"""Where a person is heading: a constant-velocity Kalman filter in seconds."""

import numpy as np
from msgspec import Struct

from crosscam.media import boxes

# For centre x, centre y, width and height, in heights of the person.
MEASUREMENT_SD = np.array([0.05, 0.03, 0.08, 0.04])
ACCELERATION_SD = np.array([0.3, 0.12, 0.08, 0.1])
FIRST_SPEED_SD = np.array([0.7, 0.3, 0.05, 0.1])
TAIL = 4
"""Degrees of freedom of the errors. A half-hidden person's box is far off much too often for a Gaussian."""


class Motion(Struct):
    """Each of the box's four numbers is filtered apart, so a covariance is three vectors."""

    time: float
    position: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    """(3, 4): of position, of position with velocity, of velocity."""

    @classmethod
    def at_rest(cls, time: float, box: np.ndarray) -> "Motion":
        covariance = np.stack([MEASUREMENT_SD**2, np.zeros(4), FIRST_SPEED_SD**2])
        return cls(time, boxes.centre_and_size(box), np.zeros(4), covariance)

    def predicted(self, time: float) -> "Motion":
        step, noise = time - self.time, ACCELERATION_SD**2
        own, shared, speed = self.covariance
        covariance = np.stack(
            [
                own + 2 * step * shared + step**2 * speed + noise * step**3 / 3,
                shared + step * speed + noise * step**2 / 2,
                speed + noise * step,
            ]
        )
        position = self.position + step * self.velocity
        position[2:] = np.maximum(position[2:], self.position[2:] / 2)
        return Motion(time, position, self.velocity, covariance)

    def surprise(self, candidates: np.ndarray) -> np.ndarray:
        """For (n, 4) boxes, how much less likely each is than a perfect detection, as a logarithm."""
        variance = self.covariance[0] + MEASUREMENT_SD**2
        errors = ((boxes.centre_and_size(candidates) - self.position) / self.position[3]) ** 2 / variance
        return ((TAIL + 1) * np.log1p(errors / TAIL) + np.log(variance / MEASUREMENT_SD**2)).sum(axis=1) / 2

    def corrected(self, box: np.ndarray, trust: float) -> "Motion":
        own, shared, speed = self.covariance
        variance = own + MEASUREMENT_SD**2 / trust
        error = boxes.centre_and_size(box) - self.position
        covariance = np.stack([own - own**2 / variance, shared - own * shared / variance, speed - shared**2 / variance])
        return Motion(
            self.time, self.position + own / variance * error, self.velocity + shared / variance * error, covariance
        )
