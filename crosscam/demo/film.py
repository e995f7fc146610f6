"""The demo's film: who walks where and when, and the writing of its videos and ground truth."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crosscam.client.exports.film import write_film
from crosscam.demo.camera import HEIGHT, WIDTH, VirtualCamera, Walker
from crosscam.demo.clothes import HAIRS, SKINS, Outfit
from crosscam.demo.locations import LOCATIONS, Location
from crosscam.engines.engine import compute_pool
from crosscam.media import boxes

SECONDS, FPS = 33, 12
IN_REACH_METRES = 8
"""No camera sees further than this along the walkway."""
MOSTLY_IN_VIEW = 0.7
"""A box counts in the score if at least this share of it is inside the frame."""
TRUTH_FILE = "truth.csv"


class Actor(NamedTuple):
    name: str
    outfit: Outfit
    start: float
    """Metres along the walkway at the first frame."""
    speed: float
    lane: float

    def at(self, seconds: float, location: Location) -> Walker:
        along = self.start + self.speed * seconds
        heading, walked = np.copysign(np.pi / 2, self.speed), self.start + abs(self.speed) * seconds
        return Walker(self.outfit, along - location.along, self.lane, heading, walked)


_RED = Outfit("#c2302b", "#f0ece4", "jacket", "#2f4468", "#e8e6e0", SKINS[0], HAIRS[1], build=(0.6, 0.3))
_YELLOW = Outfit("#efbf2e", "#3a3a3e", "plain", "#26262b", "#5a3a26", SKINS[3], HAIRS[0], True, build=(-0.7, -0.4))
_STRIPED = Outfit("#f1f0ea", "#24365e", "stripes", "#b49b6e", "#33302e", SKINS[1], HAIRS[0], False, True, True)
_GREEN = Outfit("#2f8a5b", "#e6e6de", "band", "#6f737a", "#1f1f22", SKINS[2], HAIRS[0], backpack="#e07a28")
_BLUE = Outfit("#3f8fd9", "#3f8fd9", "plain", "#e9e5da", "#8a4b2a", SKINS[0], HAIRS[3], True, True, build=(-0.4, 0.6))
_SUIT = Outfit("#2b2d35", "#eef0f4", "jacket", "#2b2d35", "#151515", SKINS[1], HAIRS[4], build=(0.9, -0.5))
CAST = (
    Actor("red jacket", _RED, -4.5, 1.45, 1.2),
    Actor("yellow top", _YELLOW, -7.0, 1.35, -1.2),
    Actor("striped shirt", _STRIPED, -10.5, 1.6, 0.0),
    Actor("orange backpack", _GREEN, -13.5, 1.5, 1.2),
    Actor("blue shirt", _BLUE, 33.0, -1.35, -0.6),
    Actor("dark suit", _SUIT, 38.0, -1.5, 0.6),
)


def write_videos(folder: Path, seconds: float = SECONDS) -> list[Path]:
    """Writes a video of each location and a `truth.csv`, as in the benchmarks' scenes. Returns the videos' paths."""
    folder.mkdir(parents=True)
    videos = [folder / f"{location.name}.mp4" for location in LOCATIONS]

    def shoot(location: Location, video: Path) -> list[tuple[object, ...]]:
        truth: list[tuple[object, ...]] = []
        write_film(video, _frames(location, seconds, truth), FPS)
        return truth

    with (folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("camera", "frame", "person", *"xywh", "ignore"))
        for rows in compute_pool().map(shoot, LOCATIONS, videos):
            writer.writerows(rows)
    return videos


def _frames(location: Location, seconds: float, truth: list[tuple[object, ...]]) -> Iterator[tuple[float, np.ndarray]]:
    camera = VirtualCamera(location)
    for number in range(round(seconds * FPS)):
        walkers = {actor.name: actor.at(number / FPS, location) for actor in CAST}
        near = {name: walker for name, walker in walkers.items() if abs(walker.x) < IN_REACH_METRES}
        picture, outlines = camera.film(list(near.values()))
        for name, whole in zip(near, outlines, strict=True):
            shown = whole.clip(0, (WIDTH, HEIGHT, WIDTH, HEIGHT))
            if share := np.divide(*boxes.areas(np.array([shown, whole]))):
                box = (f"{each:.1f}" for each in (*shown[:2], *(shown[2:] - shown[:2])))
                truth.append((location.name, number + 1, name, *box, int(share < MOSTLY_IN_VIEW)))
        yield number / FPS, picture
