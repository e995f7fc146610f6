"""Predicts where a person is heading, with a constant-velocity Kalman filter whose time is in seconds."""

import numpy as np
from msgspec import Struct

from crosscam.media import boxes

# Standard deviations for centre x, centre y, width and height, in units of the person's height.
MEASUREMENT_SD = np.array([0.05, 0.03, 0.08, 0.04])
ACCELERATION_SD = np.array([0.3, 0.12, 0.08, 0.1])
FIRST_SPEED_SD = np.array([0.7, 0.3, 0.05, 0.1])
T_DEGREES = 4
"""Errors follow Student's t distribution, since a half-hidden person's box is far off too often for a Gaussian."""


class Motion(Struct):
    """The filter's state. A box's centre x, centre y, width and height are filtered independently of each other."""

    time: float
    position: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    """(3, 4): the position's variance, its covariance with the velocity, and the velocity's variance."""

    @classmethod
    def at_rest(cls, time: float, box: np.ndarray) -> "Motion":
        covariance = np.stack([MEASUREMENT_SD**2, np.zeros(4), FIRST_SPEED_SD**2])
        return cls(time, boxes.centre_and_size(box), np.zeros(4), covariance)

    def predicted(self, time: float) -> "Motion":
        step, noise = time - self.time, ACCELERATION_SD**2
        position_var, cross, velocity_var = self.covariance
        position_var = position_var + 2 * step * cross + step**2 * velocity_var + noise * step**3 / 3
        cross = cross + step * velocity_var + noise * step**2 / 2
        covariance = np.stack([position_var, cross, velocity_var + noise * step])
        position = self.position + step * self.velocity
        position[2:] = np.maximum(position[2:], self.position[2:] / 2)
        return Motion(time, position, self.velocity, covariance)

    def costs(self, candidates: np.ndarray) -> np.ndarray:
        """The negative log-likelihood of each of (n, 4) boxes, relative to that of a perfect detection."""
        variance = self.covariance[0] + MEASUREMENT_SD**2
        errors = ((boxes.centre_and_size(candidates) - self.position) / self.position[3]) ** 2 / variance
        return ((T_DEGREES + 1) * np.log1p(errors / T_DEGREES) + np.log(variance / MEASUREMENT_SD**2)).sum(axis=1) / 2

    def corrected(self, box: np.ndarray, trust: float) -> "Motion":
        """The state after a detection. A `trust` below one makes that detection count as noisier."""
        variance = self.covariance[0] + MEASUREMENT_SD**2 / trust
        error = boxes.centre_and_size(box) - self.position
        position, velocity = np.array([self.position, self.velocity]) + self.covariance[:2] / variance * error
        reduction = self.covariance[[0, 0, 1]] * self.covariance[[0, 1, 1]] / variance
        return Motion(self.time, position, velocity, self.covariance - reduction)
