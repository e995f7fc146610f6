import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from crosscam.body import Figure, Fit, mannequin
from crosscam.body.fit import fit_keypoints
from crosscam.body.projection import ANGLES, SHAPE
from crosscam.body.skeleton import ANGLE, HIGHEST_ANGLES, JOINTS, KEYPOINTS, LOWEST_ANGLES
from crosscam.errors import InputError
from scripts.train_pose_prior import clean_samples
from tests.support.bodies import (
    behind_occluders,
    detected_keypoints,
    joint_error,
    pixel_error,
    without_legs,
)

ANKLES = [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]


@pytest.fixture(scope="module")
def walkers():
    return clean_samples(mannequin(), np.random.default_rng(7), 200, walkers_only=True)


def test_recovers_known_poses_and_refinement_helps(walkers):
    refined = joint_error(walkers.keypoints, walkers.parameters)
    assert refined < 55
    assert refined < joint_error(walkers.keypoints, walkers.parameters, steps=0)


def test_hidden_legs_get_a_plausible_pose(walkers):
    hidden = without_legs(walkers.keypoints)
    assert joint_error(hidden, walkers.parameters) < 80
    for keypoints in hidden:
        parameters = fit_keypoints(mannequin(), keypoints)
        parameters[:3] = 0
        ankles = mannequin().pose(parameters[ANGLES], parameters[SHAPE])[1][ANKLES]
        assert (ankles[:, 1] < -0.45).all()


def test_one_wrong_keypoint_does_little_harm(walkers):
    keypoints = walkers.keypoints.copy()
    keypoints[:, KEYPOINTS.index("left_knee"), 0] += 0.15
    assert joint_error(keypoints, walkers.parameters) < 80


@given(
    arrays(float, (17, 2), elements=st.floats(-0.6, 0.6) | st.just(np.nan)),
    arrays(float, (17, 1), elements=st.floats(0, 1)),
)
def test_any_keypoints_give_a_finite_pose_within_the_joints_limits(points, confidence):
    parameters = fit_keypoints(mannequin(), np.hstack([points, confidence]))
    assert np.isfinite(parameters).all()
    assert ((parameters[ANGLES] >= LOWEST_ANGLES) & (parameters[ANGLES] <= HIGHEST_ANGLES)).all()


def test_recovers_known_poses_from_pictures(fitter, walkers):
    truth = walkers.parameters[:30]
    assert joint_error(detected_keypoints(fitter, truth), truth) < 120


def test_real_crops_are_fitted_closely_and_upright(fitter, crops):
    fits = [fitter.fit(crop) for crop in crops]
    assert all(fit.found for fit in fits)
    assert np.median([pixel_error(fitter.body, fit, crop) for fit, crop in zip(fits, crops, strict=True)]) < 2
    assert np.median([abs(fit.parameters[ANGLE["spine_flex"]]) for fit in fits]) < 0.15


@pytest.mark.parametrize(("kind", "most_painted"), [("ground", 0.07), ("clutter", 0.09), ("passer-by", 0.12)])
def test_occluders_stay_off_the_body(fitter, crops, kind, most_painted):
    painted, kept = behind_occluders(fitter, crops, kind)
    assert painted.mean() < most_painted
    assert kept.mean() > 0.7


def test_of_two_people_the_central_one_is_fitted(fitter, crops):
    right = 0
    for crop, other in zip(crops[:20], crops[20:], strict=True):
        wide = np.hstack([other[:, 8:], crop, np.full((128, 56, 3), 110, np.uint8)])
        keypoints, mask, _ = fitter.fit(cv2.resize(wide, None, fx=0.82, fy=1)).observation
        right += abs(np.median(keypoints[keypoints[:, 2] > 0.5, 0])) < 0.15 and mask[:, :18].mean() < 0.02
    assert right >= 19


@pytest.mark.parametrize("size", [(128, 64), (1, 1), (2, 900), (900, 2), (2000, 1500)])
def test_with_nobody_there_the_body_stands_and_nothing_is_seen(fitter, size):
    crop = np.full((*size, 3), 90, np.uint8)
    fit = fitter.fit(crop)
    views = Figure(fitter.body, fit, crop).views()
    assert not fit.found
    assert fit.parameters[ANGLE["yaw"]] == 0
    assert (views[..., 0] < 255).any(axis=(1, 2)).all()
    assert not views[..., 3].any()


@pytest.mark.parametrize("crop", [np.zeros((0, 8, 3), np.uint8), np.zeros((8, 8), np.uint8), np.zeros((8, 8, 3))])
def test_what_is_not_a_crop_is_refused(fitter, crop):
    with pytest.raises(InputError, match="a crop is"):
        fitter.fit(crop)


def test_a_cached_fit_draws_the_same_views(fitter, crops, tmp_path):
    fits = [fitter.fit(crop) for crop in crops[:2]]
    np.save(tmp_path / "fits.npy", np.stack([fit.to_record() for fit in fits]), allow_pickle=False)
    cached = Fit.from_record(np.load(tmp_path / "fits.npy", mmap_mode="r")[1])
    fresh, again = (Figure(fitter.body, fit, crops[1]).views() for fit in (fits[1], cached))
    assert fresh[..., 3].any()
    assert (fresh != again).mean() < 1e-3


def test_threads_get_the_same_fits(fitter, crops):
    with ThreadPoolExecutor(3) as pool:
        for crop, fit in zip(crops[:9], list(pool.map(fitter.fit, crops[:9])), strict=True):
            np.testing.assert_array_equal(fit.parameters, fitter.fit(crop).parameters)


def test_runs_without_torch(fitter, crop_paths):
    script = (
        "import sys, cv2; from crosscam.body import Figure, Fitter; crop, fitter = cv2.imread(sys.argv[1]), Fitter();"
        "print(Figure(fitter.body, fitter.fit(crop), crop).views()[..., 3].any(), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, crop_paths[0]], text=True) == "True False\n"
