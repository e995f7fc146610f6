"""Measures the body fit: on drawn mannequins, and behind pasted occluders."""

import cv2
import numpy as np

from crosscam.body import Body, Figure, Fit, Fitter, mannequin
from crosscam.body.finder import MASK_HEIGHT, MASK_WIDTH
from crosscam.body.fit import STEPS, fit_keypoints
from crosscam.body.prior import CONFIDENT
from crosscam.body.projection import ANGLES, CAMERA, SHAPE, project, project_keypoints
from crosscam.body.raster import interpolate, rasterise, vertex_normals
from crosscam.body.skeleton import JOINT_COUNT, JOINTS, KEYPOINTS

SMALL = (64, 32)

SHIRT = (50, 50, 190)

CLOTHES = (
    (("head", "neck", "elbow", "wrist", "hand"), (130, 160, 210)),
    (("pelvis", "hip", "knee"), (110, 60, 40)),
    (("ankle", "foot"), (30, 30, 30)),
)


def joint_error(keypoints: np.ndarray, truth: np.ndarray, steps: int = STEPS) -> float:
    """Millimetres, averaged over the 24 joints in the camera's frame, with only the pelvises aligned."""
    body, errors = mannequin(), []
    for shown, right in zip(keypoints, truth, strict=True):
        fitted, true = (body.pose(each[ANGLES], each[SHAPE])[1] for each in (fit_keypoints(body, shown, steps), right))
        errors.append(np.linalg.norm(fitted - true, axis=1)[:JOINT_COUNT].mean())
    return 1000 * float(np.mean(errors))


def photograph(parameters: np.ndarray) -> np.ndarray:
    """A crop of the mannequin in a shirt and trousers."""
    body, height, width = mannequin(), 192, 112
    vertices, _ = body.pose(parameters[ANGLES], parameters[SHAPE])
    points = np.column_stack(
        [project(vertices, parameters[CAMERA]) * height + (width / 2, height / 2), -vertices[:, 2]]
    )
    clothes = [next((colour for parts, colour in CLOTHES if joint.endswith(parts)), SHIRT) for joint in JOINTS]
    colours = body.weights @ clothes * (0.5 + 0.5 * vertex_normals(vertices, body.faces)[:, 2:].clip(0))
    covered, values = interpolate(rasterise(points, body.faces, height, width), body.faces, colours)
    crop = np.full((height, width, 3), 160, np.uint8)
    crop[covered] = values
    return cv2.GaussianBlur(crop, (3, 3), 0)


def detected_keypoints(fitter: Fitter, truth: np.ndarray) -> np.ndarray:
    return np.array([fitter.fit(photograph(parameters)).observation.keypoints for parameters in truth])


def without_legs(keypoints: np.ndarray) -> np.ndarray:
    """The same keypoints with the knees and ankles hidden."""
    hidden = keypoints.copy()
    hidden[..., KEYPOINTS.index("left_knee") :, :] = 0
    return hidden


def reprojection_errors(body: Body, fit: Fit) -> np.ndarray:
    """For each confident keypoint, how far the body's own is from it, as (x, y) fractions of the crop."""
    keypoints, _, aspect = fit.observation
    misses = project_keypoints(fit.parameters, body.landmarks, body.to_t_pose)[0] - keypoints[:, :2]
    return misses[keypoints[:, 2] >= CONFIDENT] / (aspect, 1)


def pixel_error(body: Body, fit: Fit, crop: np.ndarray) -> float:
    """The mean distance from the confident keypoints to the body's, in the crop's own pixels."""
    return np.linalg.norm(reprojection_errors(body, fit) * crop.shape[1::-1], axis=1).mean()


def occlude(crop: np.ndarray, other: np.ndarray, kind: str, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The crop with 35 to 55% covered by the person or the scenery of another crop, and which pixels those are."""
    height, width = crop.shape[:2]
    share, covered, result = random.uniform(0.35, 0.55), np.zeros((height, width), bool), crop.copy()
    if kind == "passer-by":
        columns = round(share * width)
        region = np.s_[:, :columns] if random.random() < 0.5 else np.s_[:, -columns:]
        patch = other[:, : width // 2] if region[1].start else other[:, width // 2 :]
    else:
        rows = round(share * height)
        top = height - rows if random.random() < 0.7 else height // 3
        edge = other[:rows, : width // 6]
        scenery = np.pad(edge, ((0, 0), (0, width - edge.shape[1]), (0, 0)), "symmetric")
        region, patch = (
            np.s_[top : top + rows, :],
            scenery if kind == "clutter" else other[-height // 4 :, : width // 6],
        )
    covered[region] = True
    result[region] = cv2.resize(patch, result[region].shape[1::-1])
    return result, covered


def behind_occluders(fitter: Fitter, crops: list[np.ndarray], kind: str) -> np.ndarray:
    """(2, crops): the share of seen pixels that are the occluder's, and the share of the uncovered mask still found."""
    random, shares = np.random.default_rng(0), []
    for index, crop in enumerate(crops):
        occluded, covered = occlude(crop, crops[index - len(crops) // 2], kind, random)
        # Drawing a marker in place of the crop tells where each seen pixel came from.
        fit, marker = fitter.fit(occluded), np.dstack([255 * covered.view(np.uint8)] * 3)
        views = Figure(fitter.body, fit, marker).views(size=SMALL)
        seen = views[views[..., 3] > 0, 0]
        uncovered = fitter.fit(crop).observation.mask & (cv2.resize(marker, (MASK_WIDTH, MASK_HEIGHT))[..., 0] == 0)
        kept = (fit.observation.mask & uncovered).sum() / max(1, uncovered.sum())
        shares.append(((seen > 127).sum() / max(1, len(seen)), kept))
    return np.transpose(shares)
