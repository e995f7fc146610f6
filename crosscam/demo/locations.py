"""The three locations that the cameras watch. Lengths are in metres: people walk along x, y is up, and z is forward.

All scenery stands behind the walkway, so it never hides anyone.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from crosscam.demo.clothes import bgr

Point = tuple[float, float, float]


class Solid(NamedTuple):
    """The convex hull of some points."""

    points: np.ndarray
    colour: str


class Location(NamedTuple):
    name: str
    along: float
    """How far along the walkway it lies."""
    eye: Point
    """Where its camera is."""
    sun: Point
    """The direction towards the light."""
    sunlight: str
    shade: str
    ground: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Returns the ground's colours at these x and z."""
    solids: Callable[[], Iterator[Solid]]


def _box(x: float, y: float, z: float, width: float, height: float, depth: float, colour: str) -> Solid:
    """Returns a box whose base is centred on (x, y, z)."""
    corners = itertools.product((x - width / 2, x + width / 2), (y, y + height), (z - depth / 2, z + depth / 2))
    return Solid(np.array(list(corners)), colour)


def _post(x: float, z: float, radius: float, height: float, colour: str, taper: float = 1.0) -> Solid:
    turns, rings = np.linspace(0, 2 * np.pi, 24, endpoint=False), ((0, radius), (height, radius * taper))
    return Solid(np.array([(x + r * np.cos(a), y, z + r * np.sin(a)) for y, r in rings for a in turns]), colour)


def _leaves(x: float, y: float, z: float, radius: float) -> Iterator[Solid]:
    random = np.random.default_rng(round(abs(100 * x + 7 * z)))
    for colour in ("#4f8a3c", "#69a244", "#3f7a3a", "#5c9840", "#78ad4c"):
        points = random.normal(size=(60, 3))
        centre = (x, y, z) + radius * random.uniform(-0.45, 0.45, 3)
        yield Solid(centre + 0.75 * radius * points / np.linalg.norm(points, axis=1, keepdims=True), colour)


def _tree(x: float, z: float, height: float) -> Iterator[Solid]:
    yield _post(x, z, 0.13, height, "#6b4c34", 0.6)
    yield from _leaves(x, height + 0.3, z, 1.15)


def _plant(x: float, z: float, pot: str) -> Iterator[Solid]:
    yield _post(x, z, 0.24, 0.5, pot, 1.35)
    yield from _leaves(x, 0.85, z, 0.45)


def _bench(x: float, z: float) -> Iterator[Solid]:
    for step in range(3):
        yield _box(x, 0.42, z + 0.15 * step, 1.8, 0.04, 0.12, "#b07a45")
        yield _box(x, 0.54 + 0.13 * step, z - 0.1, 1.8, 0.1, 0.04, "#b07a45")
    for side in (-0.72, 0.72):
        yield _box(x + side, 0, z - 0.15, 0.06, 0.9, 0.06, "#33363b")
        yield _box(x + side, 0, z + 0.12, 0.06, 0.42, 0.46, "#33363b")


def _window(x: float, y: float, z: float, width: float, height: float, frame: str, glass: str) -> Iterator[Solid]:
    yield _box(x, y, z, width, height, 0.04, glass)
    for across in (-0.5, 0, 0.5):
        yield _box(x + across * width, y, z, 0.07, height, 0.12, frame)
    for up in (0, 0.72, 1):
        yield _box(x, y + up * height, z, width + 0.07, 0.07, 0.13, frame)


def _slabs(x: np.ndarray, z: np.ndarray, size: float, colour: str, bond: float = 0.0) -> np.ndarray:
    """Returns the colours of paving slabs that vary a little in tone. `bond` shifts each row against the one before."""
    row, down = np.divmod(z / size, 1)
    column, across = np.divmod(x / size + bond * row, 1)
    tone = 0.95 + 0.09 * (np.sin(12.9 * column + 78.2 * row) * 437.5 % 1)
    return bgr(colour) * np.where(np.minimum(down, across) < 0.02 / size, 0.8, tone).astype(np.float32)[..., None]


def _street_ground(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    ground = _slabs(x, z, 0.6, "#c4bcb0", 0.5)
    for beyond, colour in ((2.4, "#dcd8d0"), (2.62, "#38383c"), (2.7, "#5c5d62"), (3.0, "#d9bd55"), (3.1, "#5c5d62")):
        ground[z > beyond] = bgr(colour)
    return ground


def _street() -> Iterator[Solid]:
    fronts = itertools.cycle((("#d9c7a3", "#2f5d62"), ("#a9553f", "#e3d7bd"), ("#8fa6b2", "#a33c36")))
    for x, (wall, awning) in zip(np.arange(-13.8, 24, 4.6), fronts, strict=False):
        yield _box(x, 0, -6, 4.6, 7, 4, wall)
        yield _box(x, 0, -4, 4.6, 0.35, 0.1, "#77726c")
        yield _box(x + 2.3, 0, -4, 0.25, 7, 0.2, "#e8e2d6")
        yield from _window(x - 0.65, 0.7, -4, 2.2, 1.6, "#f0ece2", "#4d6678")
        yield from _window(x + 1.35, 0.05, -4, 1.0, 2.25, "#4a3526", "#6b7f8c")
        edges = ((3.0, -4), (2.55, -3.1), (2.4, -3.1), (2.9, -4))
        yield Solid(np.array([(x + side, y, z) for side in (-1.95, 0.65) for y, z in edges]), awning)
        yield from _plant(x + 2.3, -3.3, "#5b5f66")


def _park_ground(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    mown = 1 + 0.04 * np.sign(np.sin(2.2 * x + 0.8 * z))
    ground = bgr("#7fa650") * mown[..., None]
    ground[np.abs(z) < 1.95] = bgr("#a39d90")
    path = np.abs(z) < 1.8
    ground[path] = _slabs(x[path], z[path], 0.3, "#d3bf9c", 0.5)
    return ground


def _park() -> Iterator[Solid]:
    for x in np.arange(-26, 12, 1.1):
        yield from _leaves(x, 0.6, -9, 1.1)
    for x, z, height in ((-11, -4, 2.2), (-7.5, -5.5, 2.0), (-3.8, -4, 2.1), (0.3, -6, 1.9), (3.2, -3.8, 2.2)):
        yield from _tree(x, z, height)
    for x in (-6.5, -0.6):
        yield from _bench(x, -2.9)
        yield _post(x + 1.6, -2.7, 0.05, 3.6, "#2c3036")
        yield _post(x + 1.6, -2.7, 0.11, 0.6, "#2c3036", 0.7)


def _lobby_ground(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    ground = _slabs(x, z, 0.9, "#d8d6d2")
    ground[np.abs(np.abs(z) - 1.8) < 0.1] = bgr("#7d8790")
    return ground


def _lobby() -> Iterator[Solid]:
    for bay, x in enumerate(range(-12, 20, 4)):
        yield _box(x, 0, -4.7, 4, 4, 0.4, "#e9e6df")
        yield _box(x, 0, -4.5, 4, 0.14, 0.06, "#55595f")
        yield _post(x + 2, -3.4, 0.24, 4, "#f2f0ea")
        if bay % 2:
            for slat in np.arange(-1.6, 1.7, 0.16):
                yield _box(x + slat, 0.14, -4.5, 0.1, 3.8, 0.12, "#b9854f")
            yield _box(x, 0.08, -3.8, 2.2, 0.36, 0.75, "#35606e")
            yield _box(x, 0.08, -4.15, 2.2, 0.78, 0.2, "#35606e")
        else:
            yield from _window(x, 0.1, -4.5, 2.2, 2.4, "#40454c", "#b5d3e0")
        yield from _plant(x + 1.45, -3.1, "#c9693f")


LOCATIONS = (
    Location("street", 0, (-3.4, 3.1, 7.4), (-0.55, 0.75, 0.38), "#807660", "#989ca8", _street_ground, _street),
    Location("park", 16, (3.2, 3.3, 7.4), (0.5, 0.78, 0.36), "#7c7860", "#98a0a4", _park_ground, _park),
    Location("lobby", 28, (-1.8, 2.9, 7.6), (0.3, 0.85, 0.42), "#484844", "#bcbcc0", _lobby_ground, _lobby),
)
