"""Pictures of real people for checking engines, cut from the photographs that are installed with Ultralytics."""

import importlib.util
from pathlib import Path

import cv2
import numpy as np

PEOPLE = (np.s_[395:905, 45:250], np.s_[400:865, 218:348], np.s_[390:880, 665:810])
"""Where three people stand in the photograph of the street."""


def photographs() -> list[np.ndarray]:
    """Returns the two photographs as BGR: a street, and a close-up of two people."""
    package = importlib.util.find_spec("ultralytics")  # Importing it would import torch.
    assert package and package.origin
    return [cv2.imread(str(Path(package.origin).with_name("assets") / name)) for name in ("bus.jpg", "zidane.jpg")]


def sample_pictures(height: int, width: int, *, crops: bool) -> list[np.ndarray]:
    """Returns six crops of people, or four whole scenes, as BGR. Half are underexposed and half overexposed."""
    street, close_up = photographs()
    parts = [street[person] for person in PEOPLE] if crops else [street, close_up]
    return [
        cv2.convertScaleAbs(cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA), alpha=exposure)
        for exposure in (0.7, 1.4)
        for part in parts
    ]
