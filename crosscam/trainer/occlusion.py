"""Covers part of a crop with scenery or a passer-by, both taken from another crop."""

import cv2
import numpy as np

SHARES = (0.2, 0.6)
SIDES = {"bottom": 0.35, "left": 0.2, "right": 0.2, "top": 0.1, "across": 0.15}
PASSER_BY = 0.45
"""The probability that the occluder is a person."""
BENT = 0.4
"""The probability that the occluder's outline is slanted and wavy, not straight."""


def occlude(crop: np.ndarray, other: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns the crop with a fifth to three fifths of it covered, and the mask of the covered pixels."""
    height, width = crop.shape[:2]
    other = cv2.resize(other, (width, height))
    side, share = random.choice(list(SIDES), p=list(SIDES.values())), random.uniform(*SHARES)
    rows, columns = max(1, round(share * height)), max(1, round(share * width))
    top = {"bottom": height - rows, "top": 0}.get(side, random.integers(height - rows + 1))
    region = {"left": np.s_[:, :columns], "right": np.s_[:, -columns:]}.get(side, np.s_[top : top + rows, :])
    layer = np.zeros((height, width, 4), np.uint8)
    source = _passer_by if random.random() < PASSER_BY else _scenery
    layer[region] = cv2.cvtColor(source(other, layer[region].shape[:2], random), cv2.COLOR_BGR2BGRA)
    if random.random() < BENT:
        layer = _bent(layer, random)
    opacity = cv2.GaussianBlur(layer[..., 3], (0, 0), random.choice((0.1, 0.7))).astype(np.float32) / 255
    behind = np.where(layer[..., 3:], layer[..., :3], crop)
    result = cv2.blendLinear(behind, crop, opacity, 1 - opacity)
    # The result is compressed again, or the lack of JPEG artefacts would give the occluder away.
    encoded = cv2.imencode(".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(75, 100))])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR), layer[..., 3] > 0


def _bent(layer: np.ndarray, random: np.random.Generator) -> np.ndarray:
    height, width = layer.shape[:2]
    shifts = cv2.resize(random.normal(0, 0.08 * width, (4, 3, 2)), (width, height), interpolation=cv2.INTER_CUBIC)
    places = (shifts + np.dstack(np.meshgrid(np.arange(width), np.arange(height)))).astype(np.float32)
    return cv2.remap(layer, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)


def _passer_by(other: np.ndarray, size: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Cuts a patch from an enlarged `other`, as if it were nearer the camera. A short patch favours the upper body."""
    zoom = random.uniform(1, 1.3)
    near = cv2.resize(other, None, fx=zoom, fy=zoom)
    top, left = int(random.beta(1, 2.5) * (len(near) - size[0])), int(random.beta(2, 2) * (near.shape[1] - size[1]))
    return near[top : top + size[0], left : left + size[1]]


def _scenery(other: np.ndarray, size: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Makes a patch from a crop's margin, which seldom shows a person, by zooming, turning, tiling and tinting."""
    height, width = other.shape[:2]
    rows, columns = max(1, int(random.uniform(0.15, 0.6) * height)), max(1, width // 5)
    top = random.integers(height - rows + 1)
    piece = other[top : top + rows, :columns] if random.random() < 0.5 else other[top : top + rows, -columns:]
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), np.exp(random.uniform(0, 1.5)))
    patch = cv2.warpAffine(piece, turn, size[::-1], borderMode=cv2.BORDER_REFLECT).astype(np.float32)
    mean = patch.mean(axis=(0, 1))
    tinted = mean * np.exp(random.normal(0, 0.3) + random.normal(0, 0.1, 3))
    return (tinted + (patch - mean) * random.uniform(0.7, 2)).clip(0, 255).astype(np.uint8)
