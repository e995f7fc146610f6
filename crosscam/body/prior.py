"""The pose prior: a small network that predicts pose, shape and camera from keypoints, with an uncertainty for each."""

import functools

import numpy as np

from crosscam.body.model import DATA
from crosscam.body.projection import CAMERA, PARAMETER_COUNT
from crosscam.body.skeleton import ANGLE

PRIOR_FILE = DATA / "pose_prior.npz"
YAW = ANGLE["yaw"]
OUTPUT_COUNT = 2 * PARAMETER_COUNT + 1
"""The network outputs the parameters with the cosine of yaw in yaw's place, its sine, then each one's log spread."""
CONFIDENT = 0.5


def features(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the network's input for keypoints (..., 17, 3), and the camera that its output is relative to.

    The network sees the confident keypoints centred and scaled, and where and how large they are in the crop.
    """
    shown = keypoints[..., 2:] >= CONFIDENT
    count = np.maximum(shown.sum(axis=-2), 1)
    centre = (keypoints[..., :2] * shown).sum(axis=-2) / count
    offsets = (keypoints[..., :2] - centre[..., None, :]) * shown
    size = np.sqrt((offsets**2).sum(axis=(-2, -1))[..., None] / count + 0.03**2)
    offsets = offsets / size[..., None]
    # Which way a person faces shows in the small differences between left and right.
    across = (offsets[..., 1::2, :] - offsets[..., 2::2, :]) * (shown[..., 1::2, :] & shown[..., 2::2, :])
    flat = [each.reshape(*size.shape[:-1], -1) for each in (offsets * (3, 1), 3 * across, shown)]
    inputs = np.concatenate([*flat, 4 * centre, np.log(4 * size)], axis=-1, dtype=np.float32)
    return inputs, np.concatenate([np.log(size), np.zeros_like(size), centre], axis=-1)


@functools.cache
def _layers() -> list[list[np.ndarray]]:
    with np.load(PRIOR_FILE, allow_pickle=False) as arrays:
        layers = range(len(arrays) // 2)
        return [[arrays[f"{name}{layer}"].astype(np.float32) for name in ("weight", "bias")] for layer in layers]


def guess_parameters(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the likeliest parameters for keypoints (17, 3), and the spread of each.

    The network is a residual MLP from scripts/train_pose_prior.py. It is so small that NumPy runs it, not an engine.
    """
    inputs, camera = features(keypoints)
    (weight, bias), *blocks, (last_weight, last_bias) = _layers()
    state = weight @ inputs + bias
    for (inner, inner_bias), (outer, outer_bias) in zip(blocks[::2], blocks[1::2], strict=True):
        state += outer @ np.maximum(inner @ state + inner_bias, 0) + outer_bias
    outputs = (last_weight @ state + last_bias).astype(np.float64)
    parameters = outputs[:PARAMETER_COUNT]
    parameters[YAW] = np.arctan2(outputs[PARAMETER_COUNT], parameters[YAW])
    parameters[CAMERA] += camera
    return parameters, np.exp(outputs[PARAMETER_COUNT + 1 :].clip(-6, 1))
