"""One picture that shows what was made of a crop."""

from pathlib import Path

import cv2
import numpy as np

from crosscam.body.dataset import Style
from crosscam.body.fit import Fit, Fitter
from crosscam.body.grouping import Grouper, Grouping, view_labels, weight_bars
from crosscam.body.model import Body
from crosscam.body.prior import CONFIDENT
from crosscam.body.raster import interpolate, rasterise
from crosscam.body.views import Figure, Look
from crosscam.errors import InputError
from crosscam.media.files import picture_bytes, write_whole
from crosscam.media.pictures import PICTURE_SUFFIXES, read_picture

HEIGHT = 256
BODY_COLOUR = np.array([255, 215, 170])
KEYPOINT_COLOUR = (0, 60, 255)
SEEN_TINT = (0.45, 1.2, 0.3)


def fit_panels(figure: Figure) -> np.ndarray:
    """Side by side: the crop, the body and its keypoints over the crop, and the pixels taken to be the person's."""
    keypoints, mask, aspect = figure.fit.sighting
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


def sheet(figure: Figure, style: Style, grouping: Grouping | None = None) -> np.ndarray:
    """A BGR picture in rows: the fit, the views, any groups, and grey views with what the camera saw in green."""
    views, grey = (np.hstack(list(style.draw(figure, look))) for look in (style.look, Look.GREY))
    rows = [fit_panels(figure), views[..., :3]]
    if grouping:
        rows += [view_labels(grouping, style.height // 2), weight_bars(grouping)]
    if style.look != Look.GREY:
        rows.append((grey[..., :3] * np.where(views[..., 3:], SEEN_TINT, 1)).astype(np.uint8))
    width = max(row.shape[1] for row in rows)
    return np.vstack([np.pad(row, ((0, 0), (0, width - row.shape[1]), (0, 0)), constant_values=255) for row in rows])


def write_sheet(picture: Path, output: Path, body: Body, style: Style, model: Grouper | None = None) -> Fit:
    crop = read_picture(picture)
    if output.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"--output {output}: a sheet is a picture file, such as sheet.png")
    if output.exists() and output.samefile(picture):
        raise InputError(f"--output {output} would overwrite the crop")
    grouping = model.group(crop) if model else None
    fit = Fitter(body).fit(crop)
    write_whole(output, picture_bytes(sheet(Figure(body, fit, crop), style, grouping), output.suffix))
    return fit
