"""Real people to check an engine on, cut from the sample pictures that are installed with Ultralytics."""

import importlib.util
from pathlib import Path

import cv2
import numpy as np

PEOPLE = (np.s_[395:905, 45:250], np.s_[400:865, 218:348], np.s_[390:880, 665:810])
"""In the picture of a street."""


def sample_pictures(height: int, width: int, *, crops: bool) -> list[np.ndarray]:
    """Six crops or four scenes, as BGR. Half of them are dim, and half glaring."""
    package = importlib.util.find_spec("ultralytics")  # Importing it would import torch.
    assert package and package.origin
    assets = Path(package.origin).with_name("assets")
    street, close_up = (cv2.imread(str(assets / name)) for name in ("bus.jpg", "zidane.jpg"))
    parts = [street[person] for person in PEOPLE] if crops else [street, close_up]
    return [
        cv2.convertScaleAbs(cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA), alpha=exposure)
        for exposure in (0.7, 1.4)
        for part in parts
    ]
