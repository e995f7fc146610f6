"""Checks that a GPU engine's outputs match the CPU's, as closely as half precision allows."""

from collections.abc import Sequence

import numpy as np

from crosscam.models.catalogue import ModelTask

USUAL_COSINE, LEAST_COSINE = 0.999, 0.97
"""The lowest median and lowest single cosine. Rounding can move an MV-ReID view to another group, hence the second."""
PERSON_SCORE = 0.25
SCORE_TOLERANCE, PIXEL_TOLERANCE, RELATIVE_TOLERANCE = 0.02, 1.0, 0.03

OutputRows = Sequence[Sequence[np.ndarray]]


def disagreement(task: ModelTask, found: OutputRows, expected: OutputRows) -> str | None:
    """Describes how the outputs differ from the expected ones, or returns None if they agree."""
    ours, theirs = ([np.stack(each) for each in zip(*outputs, strict=True)] for outputs in (found, expected))
    if not all(np.isfinite(each).all() for each in ours):
        return "it gives numbers that are not finite"
    if task == "embed":
        return _of_embeddings(*(each[0].reshape(len(found), -1) for each in (ours, theirs)))
    for output, reference in zip(ours, theirs, strict=True):
        if not (error := np.linalg.norm(output - reference) / np.linalg.norm(reference)) < RELATIVE_TOLERANCE:
            return f"an output is off by {error:.0%}"
    return _of_boxes(ours[0].swapaxes(1, 2), theirs[0].swapaxes(1, 2))


def _of_embeddings(ours: np.ndarray, theirs: np.ndarray) -> str | None:
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    cosines = (ours * theirs).sum(axis=1) / lengths.clip(1e-20)
    if np.median(cosines) >= USUAL_COSINE and cosines.min() >= LEAST_COSINE:
        return None
    return f"the cosine between their embeddings is {np.median(cosines):.4f}, and at worst {cosines.min():.4f}"


def _of_boxes(ours: np.ndarray, theirs: np.ndarray) -> str | None:
    """Compares two arrays (pictures, boxes, values). The values are corners, the person's score, then any others."""
    scores = np.maximum(ours[..., 4], theirs[..., 4])
    errors = np.abs(ours - theirs)[scores >= min(PERSON_SCORE, scores.max())].mean(axis=0)
    if errors[4] < SCORE_TOLERANCE and errors.max() < PIXEL_TOLERANCE:
        return None
    return f"people's scores are off by {errors[4]:.3f}, and their places by {errors.max():.1f} pixels"
