"""Accuracy and speed of the body fit and its views: python benchmarks/body.py MARKET_FOLDER [--sweep FOLDER...]"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from crosscam.body import Body, Figure, Fit, Fitter, Look, mannequin, synthetic
from crosscam.body.fit import STEPS, fit_keypoints, reprojection_errors
from crosscam.body.projection import ANGLES, CAMERA, SHAPE, project
from crosscam.body.raster import interpolate, rasterise, vertex_normals
from crosscam.body.sighting import MASK_HEIGHT, MASK_WIDTH
from crosscam.body.skeleton import JOINT_COUNT, JOINTS
from crosscam.pictures import read_picture
from crosscam.runtime.catalogue import CATALOGUE, DEFAULT_EMBEDDER
from crosscam.runtime.embedder import Embedder

HELD_OUT_SEED = 1
"""The network was trained on seed 0."""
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
    return np.array([fitter.fit(photograph(parameters)).sighting.keypoints for parameters in truth])


def report_synthetic(fitter: Fitter, count: int) -> None:
    truth, keypoints = synthetic.samples(mannequin(), np.random.default_rng(HELD_OUT_SEED), count, walkers_only=True)
    for name, shown in (("whole", keypoints), ("legs hidden", synthetic.without_legs(keypoints))):
        refined, guessed = joint_error(shown, truth), joint_error(shown, truth, steps=0)
        print(f"3D joint error, {name}: {refined:.1f} mm ({guessed:.1f} before refinement)")
    drawn = truth[: count // 10]
    error = joint_error(detected_keypoints(fitter, drawn), drawn)
    print(f"3D joint error, from pictures of the mannequin: {error:.1f} mm")


def pixel_error(body: Body, fit: Fit, crop: np.ndarray) -> float:
    """The mean distance from the confident keypoints to the body's, in the crop's own pixels."""
    return np.linalg.norm(reprojection_errors(body, fit) * crop.shape[1::-1], axis=1).mean()


def report_sweep(fitter: Fitter, name: str, paths: list[Path]) -> None:
    errors, finite, standing, untextured = [], 0, 0, 0
    for path in paths:
        crop = read_picture(path)
        figure = Figure(fitter.body, fit := fitter.fit(crop), crop)
        finite += all(np.isfinite(each).all() for each in (fit.parameters, figure.vertices, figure.in_crop))
        standing += not fit.found
        untextured += not figure.views(size=SMALL)[..., 3].any()
        if fit.found:
            errors.append(pixel_error(fitter.body, fit, crop))
    median, high = np.percentile(errors, (50, 95))
    print(
        f"{name}: {finite} of {len(paths)} finite, {standing} standing, {untextured} untextured; "
        f"reprojection median {median:.2f} px, 95th percentile {high:.2f} px",
        flush=True,
    )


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
        uncovered = fitter.fit(crop).sighting.mask & (cv2.resize(marker, (MASK_WIDTH, MASK_HEIGHT))[..., 0] == 0)
        kept = (fit.sighting.mask & uncovered).sum() / max(1, uncovered.sum())
        shares.append(((seen > 127).sum() / max(1, len(seen)), kept))
    return np.transpose(shares)


def report_occluders(fitter: Fitter, crops: list[np.ndarray]) -> None:
    for kind in ("ground", "clutter", "passer-by"):
        painted, kept = behind_occluders(fitter, crops, kind)
        print(
            f"Behind {kind}: {painted.mean():.1%} of seen pixels are the occluder's (median {np.median(painted):.1%}, "
            f"over half in {(painted > 0.5).mean():.1%} of crops); {kept.mean():.0%} of the visible mask kept"
        )


def report_speed(fitter: Fitter, crops: list[np.ndarray]) -> None:
    embedder, body = Embedder(CATALOGUE[DEFAULT_EMBEDDER]), fitter.body
    fits = [fitter.fit(crop) for crop in crops]
    jobs: dict[str, Callable[[int], object]] = {
        "one 0277 embedding": lambda i: embedder.embed(crops[i]),
        "keypoints, mask, fit and 12 textured views at 256x128": lambda i: Figure(
            body, fitter.fit(crops[i]), crops[i]
        ).views(),
        "keypoints, mask and fit": lambda i: fitter.fit(crops[i]),
        "fit alone": lambda i: fit_keypoints(body, fits[i].sighting.keypoints),
        "skinning and 12 textured views at 256x128": lambda i: Figure(body, fits[i], crops[i]).views(),
        "skinning and 12 grey views at 256x128": lambda i: Figure(body, fits[i], crops[i]).views(look=Look.GREY),
        "skinning and 12 textured views at 64x32": lambda i: Figure(body, fits[i], crops[i]).views(size=SMALL),
    }
    seconds = np.empty((len(crops), len(jobs)))
    # Interleaved, so that a change in the machine's speed touches all alike.
    for index in range(len(crops)):
        for column, job in enumerate(jobs.values()):
            started = time.process_time()
            job(index)
            seconds[index, column] = time.process_time() - started
    medians = np.median(seconds, axis=0)
    for name, median in zip(jobs, medians, strict=True):
        print(f"{median / medians[0]:5.2f} x  {1000 * median:5.1f} ms  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("market", type=Path, help="Market-1501's folder")
    parser.add_argument("--crops", type=int, default=300, help="how many of its training crops to measure on")
    parser.add_argument("--sweep", type=Path, nargs="+", help="only fit and draw every crop in these folders")
    options = parser.parse_args()
    fitter = Fitter()
    if options.sweep:
        for folder in options.sweep:
            report_sweep(fitter, folder.name, sorted(folder.glob("*.jpg")))
        return
    paths = sorted((options.market / "bounding_box_train").glob("*.jpg"))
    if not paths:
        parser.error(f"{options.market} has no crops in bounding_box_train")
    paths = paths[:: max(1, len(paths) // options.crops)][: options.crops]
    crops = [read_picture(path) for path in paths]
    report_speed(fitter, crops[:100])
    report_synthetic(fitter, 2000)
    report_sweep(fitter, "Training crops", paths)
    report_occluders(fitter, crops)


if __name__ == "__main__":
    main()
