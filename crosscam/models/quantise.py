"""Quantises the detector to 8 bits, which nearly halves its time on a CPU."""

import cv2
import nncf
import numpy as np
import openvino as ov

from crosscam.models.samples import photographs

SIDE = 384
CALIBRATION_PICTURES, CHECK_PICTURES = 32, 8
PERSON_SCORE = 0.25
SCORE_TOLERANCE, BOX_TOLERANCE = 0.12, 0.05
"""The largest mean errors that pass the check. The box error is a fraction of the person's height."""


def quantised(detector: ov.Model) -> ov.Model:
    """Returns the 8-bit detector, or the original if on this processor the two disagree on held-out pictures."""
    pictures = _collages(CALIBRATION_PICTURES + CHECK_PICTURES)
    small = nncf.quantize(
        detector,
        nncf.Dataset(pictures[:CALIBRATION_PICTURES]),
        subset_size=CALIBRATION_PICTURES,
        preset=nncf.QuantizationPreset.MIXED,
        # The head mixes pixels and scores in one tensor, which no single scale fits.
        ignored_scope=nncf.IgnoredScope(patterns=[r".*model\.23/.*"]),
    )
    expected, found = (_anchors(model, pictures[CALIBRATION_PICTURES:]) for model in (detector, small))
    people = expected[:, 4] > PERSON_SCORE
    errors = np.abs(found - expected)[people]
    heights = (expected[people, 3] - expected[people, 1])[:, None]
    agrees = errors[:, 4].mean() < SCORE_TOLERANCE and (errors[:, :4] / heights).mean() < BOX_TOLERANCE
    return small if agrees else detector


def _anchors(model: ov.Model, pictures: list[np.ndarray]) -> np.ndarray:
    compiled = ov.Core().compile_model(model, "CPU")
    return np.concatenate([compiled(picture)[0][0].T for picture in pictures])


def _collages(count: int) -> list[np.ndarray]:
    """Makes pictures of people at many sizes and exposures, from the sample photographs."""
    street, close_up = photographs()
    random = np.random.default_rng(0)

    def tile(side: int) -> np.ndarray:
        picture = close_up if random.random() < 0.3 else street
        size = int(random.uniform(0.6, 1) * min(picture.shape[:2]))
        top, left = (random.integers(length - size + 1) for length in picture.shape[:2])
        part = cv2.resize(picture[top : top + size, left : left + size], (side, side), interpolation=cv2.INTER_AREA)
        return cv2.convertScaleAbs(part[:, :: random.choice([-1, 1])], alpha=random.uniform(0.5, 1.3))

    def collage(across: int) -> np.ndarray:
        return np.vstack([np.hstack([tile(SIDE // across) for _ in range(across)]) for _ in range(across)])

    return [cv2.dnn.blobFromImage(collage(random.choice([1, 2, 3, 4])), 1 / 255, swapRB=True) for _ in range(count)]
