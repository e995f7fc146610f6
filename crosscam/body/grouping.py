"""How a trained MV-ReID model groups a crop's views, as data and as a picture."""

from collections.abc import Callable

import cv2
import msgspec
import numpy as np

INK = (30, 30, 30)
PALETTE = ((178, 114, 0), (0, 159, 230), (115, 158, 0), (167, 121, 204), (233, 180, 86), (0, 94, 213))
"""Okabe and Ito's colours, which most colour-blind readers can tell apart."""
LINE = 24


class Grouping(msgspec.Struct, frozen=True):
    view_scores: list[float]
    view_groups: list[int]
    """For each of the fixed views, an index into the weights."""
    group_weights: list[float]


class Grouper(msgspec.Struct, frozen=True):
    """What rendering needs of a model."""

    name: str
    group: Callable[[np.ndarray], Grouping]


def view_labels(grouping: Grouping, view_width: int) -> np.ndarray:
    """A strip to go under the views: each one's group by colour and number, then its score."""
    strip = np.empty((LINE, view_width * len(grouping.view_groups), 3), np.uint8)
    for view, (group, score) in enumerate(zip(grouping.view_groups, grouping.view_scores, strict=True)):
        strip[:, view * view_width :] = 255
        strip[:, view * view_width : (view + 1) * view_width - 2] = PALETTE[group % len(PALETTE)]
        text = f"group {group + 1}: {score:.2f}" if view_width >= 128 else str(group + 1)
        _write(strip, text, view * view_width + 3, 0, (255, 255, 255))
    return strip


def weight_bars(grouping: Grouping) -> np.ndarray:
    """A bar for each group, as long as its weight."""
    left, longest = 210, 300
    bars = np.full((LINE * len(grouping.group_weights), left + longest, 3), 255, np.uint8)
    for group, weight in enumerate(grouping.group_weights):
        top = group * LINE
        bars[top + 3 : top + LINE - 3, left : left + round(weight * longest)] = PALETTE[group % len(PALETTE)]
        _write(bars, f"group {group + 1}: {weight:.2f}, {grouping.view_groups.count(group)} views", 8, top, INK)
    return bars


def _write(picture: np.ndarray, text: str, left: int, top: int, colour: tuple[int, int, int]) -> None:
    cv2.putText(picture, text, (left, top + 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
