"""What a mannequin wears, painted onto the body model."""

import colorsys
import functools
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from PIL import ImageColor

from crosscam.body.model import mannequin
from crosscam.body.raster import NO_FACE, Fragments
from crosscam.body.skeleton import JOINTS, SHAPE_COUNT

Cut = Literal["plain", "stripes", "checks", "jacket", "band"]

STEPS = 10
"""Number of colour samples along each edge of a face, so that a hem need not follow the coarse mesh."""
SKINS = ("#f1c9a8", "#dba67d", "#b27a52", "#7c4f33")
HAIRS = ("#1d1815", "#4a2f1d", "#8a5a2b", "#c9a45c", "#9a9a98")


def bgr(colour: str) -> np.ndarray:
    return np.array(ImageColor.getrgb(colour)[::-1], np.float32)


@dataclass(frozen=True)
class Outfit:
    """A mannequin's clothes, hair and build. Colours are written as in CSS."""

    top: str
    trim: str
    cut: Cut
    trousers: str
    shoes: str
    skin: str
    hair: str
    long_hair: bool = False
    short_sleeves: bool = False
    shorts: bool = False
    backpack: str | None = None
    build: tuple[float, ...] = ()
    """The first few shape coefficients of the body model."""

    @property
    def shape(self) -> np.ndarray:
        return np.pad(self.build, (0, SHAPE_COUNT - len(self.build)))

    @functools.cached_property
    def thickness(self) -> np.ndarray:
        """(vertices, 1): how far the clothes stand off the body, in metres."""
        return self._dress(_surface())[1][:, None]

    def colours(self, fragments: Fragments) -> np.ndarray:
        """Returns the colour (pixels, 3) of each pixel that the body covers."""
        covered = fragments.face != NO_FACE
        steps = (fragments.blend[covered] * STEPS).astype(int).clip(0, STEPS - 1)
        return self._paint[(fragments.face[covered] * STEPS + steps[:, 0]) * STEPS + steps[:, 1]]

    @functools.cached_property
    def _paint(self) -> np.ndarray:
        second, third = (np.mgrid[:STEPS, :STEPS].reshape(2, -1) + 0.5) / STEPS
        blend = np.column_stack([1 - second - third, second, third]).astype(np.float32)
        return self._dress((blend @ _surface()[mannequin().faces]).reshape(-1, 4))[0]

    def _dress(self, surface: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the colour and thickness at points of `_surface`. Each layer is painted over those before it."""
        x, y, z, arm = np.abs(surface[:, 0]), surface[:, 1], surface[:, 2], surface[:, 3] > 0.5
        sleeve = arm & (x < 0.29 if self.short_sleeves else x + z < 0.62)
        trunk = ~arm & (y > -0.02) & (y < 0.545 - 0.5 * z.clip(0))
        rows = y % 0.11 < 0.05
        trim = {
            "plain": trunk & (y > 0.52 - 0.5 * z.clip(0)),
            "stripes": rows,
            "checks": rows ^ (surface[:, 0] % 0.11 < 0.055),
            "jacket": trunk & (z > 0.03) & (x < 0.03 + 0.06 * y),
            "band": (y > 0.26) & (y < 0.37),
        }[self.cut]
        hairline = np.interp(z, (0.0, 0.045, 0.1), (0.5 if self.long_hair else 0.61, 0.68, 0.735))
        eyes = (z > 0.09) & (np.abs(x - 0.033) < 0.015) & (np.abs(y - 0.687) < 0.007)
        layers = [
            (~arm & (y < 0) & (y > (-0.36 if self.shorts else -0.84)), self.trousers, 0.008),
            (y < -0.82, self.shoes, 0.005),
            (trunk | sleeve, self.top, 0.016 if self.cut == "jacket" else 0.009),
            ((trunk | sleeve) & trim, self.trim, 0.009),
            ((y > hairline) & (x < 0.11), self.hair, 0.022 if self.long_hair else 0.01),
            (eyes, "#3a2a24", 0.0),
        ]
        if self.backpack:
            layers.append((trunk & (y > 0.24) & (np.abs(x - 0.11) < 0.018), "#26262a", 0.009))
            layers.append((trunk & (z < -0.04) & (x < 0.135) & (y > 0.1) & (y < 0.47), self.backpack, 0.09))
        colours, thickness = np.tile(bgr(self.skin), (len(y), 1)), np.zeros(len(y), np.float32)
        for where, colour, depth in layers:
            colours[where], thickness[where] = bgr(colour), depth
        return colours, thickness


@functools.cache
def _surface() -> np.ndarray:
    """Returns (vertices, 4): the average body's vertices at rest, and each one's skinning weight on the arms."""
    body, arms = mannequin(), [joint.endswith(("shoulder", "elbow", "wrist", "hand")) for joint in JOINTS]
    return np.column_stack([body.vertices[..., 0], body.weights[:, arms].sum(axis=1)])


def random_outfit(random: np.random.Generator) -> Outfit:
    def colour(brightest: float = 0.95) -> str:
        parts = colorsys.hsv_to_rgb(random.random(), random.uniform(0, 0.85), random.uniform(0.15, brightest))
        return "#" + bytes(round(255 * part) for part in parts).hex()

    long_hair, short_sleeves, shorts, laden = (random.random(4) < (0.4, 0.4, 0.2, 0.25)).tolist()
    cut, skin, hair = (options[random.integers(len(options))] for options in (get_args(Cut), SKINS, HAIRS))
    backpack, build = colour() if laden else None, tuple(random.normal(0, 0.8, 3))
    return Outfit(
        colour(), colour(), cut, colour(0.7), colour(), skin, hair, long_hair, short_sleeves, shorts, backpack, build
    )
