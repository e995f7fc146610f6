"""Draws a contact sheet: one picture that shows a crop, the body fitted to it, and the rendered views."""

from pathlib import Path

import cv2
import numpy as np

from crosscam.body.dataset import Grouper, Grouping, Style
from crosscam.body.fit import Fit, Fitter
from crosscam.body.model import Body
from crosscam.body.prior import CONFIDENT
from crosscam.body.raster import interpolate, rasterise
from crosscam.body.views import Colouring, Figure
from crosscam.errors import InputError
from crosscam.media.files import picture_bytes, write_whole
from crosscam.media.pictures import PICTURE_SUFFIXES, read_picture

HEIGHT = 256
BODY_COLOUR = np.array([255, 215, 170])
KEYPOINT_COLOUR = (0, 60, 255)
SEEN_TINT = (0.45, 1.2, 0.3)
INK = (30, 30, 30)
PALETTE = ((178, 114, 0), (0, 159, 230), (115, 158, 0), (167, 121, 204), (233, 180, 86), (0, 94, 213))
"""Okabe and Ito's colours, which most colour-blind readers can tell apart."""
LINE = 24


def _fit_panels(figure: Figure) -> np.ndarray:
    """Draws three panels side by side: the crop, the body and keypoints over it, and the person's mask."""
    keypoints, mask, aspect = figure.fit.observation
    width = int(np.clip(HEIGHT * aspect, 16, 2 * HEIGHT))
    picture = cv2.resize(figure.crop, (width, HEIGHT))
    overlay = picture.copy()
    fragments = rasterise(figure.in_crop[:, :3] * (width, HEIGHT, 1), figure.body.faces, HEIGHT, width)
    covered, facing = interpolate(fragments, figure.body.faces, figure.in_crop[:, 3:])
    overlay[covered] = 0.35 * overlay[covered] + 0.65 * BODY_COLOUR * (0.3 + 0.7 * facing.clip(0, 1))
    for x, y, _ in keypoints[keypoints[:, 2] >= CONFIDENT]:
        centre = (round((x / aspect + 0.5) * width), round((y + 0.5) * HEIGHT))
        cv2.circle(overlay, centre, 2, KEYPOINT_COLOUR, cv2.FILLED, cv2.LINE_AA)
    own = cv2.resize(mask.view(np.uint8), (width, HEIGHT), interpolation=cv2.INTER_NEAREST)
    return np.hstack([picture, overlay, np.where(own[..., None], picture, 200 + picture // 5)])


def _view_labels(grouping: Grouping, view_width: int) -> np.ndarray:
    """Draws a strip to go under the views, with each one's group, by colour and number, and its score."""
    strip = np.empty((LINE, view_width * len(grouping.view_groups), 3), np.uint8)
    for view, (group, score) in enumerate(zip(grouping.view_groups, grouping.view_scores, strict=True)):
        strip[:, view * view_width :] = 255
        strip[:, view * view_width : (view + 1) * view_width - 2] = PALETTE[group % len(PALETTE)]
        text = f"group {group + 1}: {score:.2f}" if view_width >= 128 else str(group + 1)
        _write(strip, text, view * view_width + 3, 0, (255, 255, 255))
    return strip


def _weight_bars(grouping: Grouping) -> np.ndarray:
    """Draws a bar for each group, as long as its weight."""
    left, longest = 210, 300
    bars = np.full((LINE * len(grouping.group_weights), left + longest, 3), 255, np.uint8)
    for group, weight in enumerate(grouping.group_weights):
        top = group * LINE
        bars[top + 3 : top + LINE - 3, left : left + round(weight * longest)] = PALETTE[group % len(PALETTE)]
        _write(bars, f"group {group + 1}: {weight:.2f}, {grouping.view_groups.count(group)} views", 8, top, INK)
    return bars


def _write(picture: np.ndarray, text: str, left: int, top: int, colour: tuple[int, int, int]) -> None:
    cv2.putText(picture, text, (left, top + 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def sheet(figure: Figure, style: Style, grouping: Grouping | None = None) -> np.ndarray:
    """Draws the sheet's rows in BGR: the fit, the views, any groups, and grey views with the seen parts in green."""
    views, grey = (np.hstack(list(style.draw(figure, look))) for look in (style.look, Colouring.GREY))
    rows = [_fit_panels(figure), views[..., :3]]
    if grouping:
        rows += [_view_labels(grouping, style.height // 2), _weight_bars(grouping)]
    if style.look != Colouring.GREY:
        rows.append((grey[..., :3] * np.where(views[..., 3:], SEEN_TINT, 1)).astype(np.uint8))
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, ((0, 0), (0, width - row.shape[1]), (0, 0)), constant_values=255) for row in rows])


def write_contact_sheet(picture: Path, output: Path, body: Body, style: Style, model: Grouper | None = None) -> Fit:
    """Fits the body to the crop in `picture`, writes its contact sheet to `output`, and returns the fit."""
    crop = read_picture(picture)
    if output.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"--output {output}: a sheet is a picture file, such as sheet.png")
    if output.exists() and output.samefile(picture):
        raise InputError(f"--output {output} would overwrite the crop")
    grouping = model.group(crop) if model else None
    fit = Fitter(body).fit(crop)
    write_whole(output, picture_bytes(sheet(Figure(body, fit, crop), style, grouping), output.suffix))
    return fit
