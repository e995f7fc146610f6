"""Accuracy and speed of the body fit and its views: python -m benchmarks.body MARKET_FOLDER [--sweep FOLDER...]"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from crosscam.body import Colouring, Figure, Fitter, mannequin
from crosscam.body.fit import fit_keypoints
from crosscam.media.pictures import read_picture
from crosscam.models.catalogue import CATALOGUE, DEFAULT_EMBEDDER
from crosscam.runtime.embedder import Embedder
from scripts.train_pose_prior import clean_samples
from tests.support.bodies import (
    SMALL,
    behind_occluders,
    detected_keypoints,
    joint_error,
    pixel_error,
    without_legs,
)

HELD_OUT_SEED = 1
"""The network was trained on seed 0."""


def report_synthetic(fitter: Fitter, count: int) -> None:
    truth, keypoints = clean_samples(mannequin(), np.random.default_rng(HELD_OUT_SEED), count, walkers_only=True)
    for name, shown in (("whole", keypoints), ("legs hidden", without_legs(keypoints))):
        refined, guessed = joint_error(shown, truth), joint_error(shown, truth, steps=0)
        print(f"3D joint error, {name}: {refined:.1f} mm ({guessed:.1f} before refinement)")
    drawn = truth[: count // 10]
    error = joint_error(detected_keypoints(fitter, drawn), drawn)
    print(f"3D joint error, from pictures of the mannequin: {error:.1f} mm")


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
        "fit alone": lambda i: fit_keypoints(body, fits[i].observation.keypoints),
        "skinning and 12 textured views at 256x128": lambda i: Figure(body, fits[i], crops[i]).views(),
        "skinning and 12 grey views at 256x128": lambda i: Figure(body, fits[i], crops[i]).views(look=Colouring.GREY),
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
