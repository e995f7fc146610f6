import numpy as np
import pytest

from crosscam.body import FIXED_VIEWS, VIEWPOINTS, Colouring, Figure, Fit, mannequin, random_views, synthetic
from crosscam.body.finder import Observation
from crosscam.body.fit import STANDING_CAMERA
from crosscam.body.skeleton import ANGLE

FRONT, BACK = np.array([0]), np.array([6])
RED, GREEN = (0, 0, 255), (0, 255, 0)


def figure(crop=None, mask=None, **angles):
    """A person standing in the middle of a crop, which by default is red."""
    pose = synthetic.walking(0.0, stride=0.0)
    for name, angle in angles.items():
        pose[ANGLE[name]] = angle
    observation = Observation(np.zeros((17, 3)), np.ones((128, 64), bool) if mask is None else mask, 0.5)
    crop = np.full((128, 64, 3), RED, np.uint8) if crop is None else crop
    return Figure(mannequin(), Fit(np.concatenate([pose, np.zeros(10), STANDING_CAMERA]), observation), crop)


def share_seen(views):
    return (views[..., 3] > 0).sum() / (views[..., :3] < 255).any(axis=-1).sum()


def test_the_viewpoints_are_a_dodecahedrons_vertices():
    cosines = np.sort(VIEWPOINTS @ VIEWPOINTS.T, axis=1)
    assert VIEWPOINTS.shape == (20, 3)
    np.testing.assert_allclose(cosines[:, -5:], np.tile([1 / 3, *[5**0.5 / 3] * 3, 1], (20, 1)))
    assert len(FIXED_VIEWS) == 12
    assert np.abs(VIEWPOINTS[FIXED_VIEWS, 1]).max() < 0.6


def test_random_views_are_distinct_and_cover_all_twenty():
    random = np.random.default_rng(0)
    draws = [random_views(random) for _ in range(20)]
    assert all(len(set(draw)) == 12 for draw in draws)
    assert set(np.concatenate(draws)) == set(range(20))


def test_grey_views_show_the_whole_body_on_white_however_it_faced_the_camera():
    views = figure().views(np.arange(20), look=Colouring.GREY)
    assert views.shape == (20, 256, 128, 4)
    assert (views[..., :3] == views[..., :1]).all()
    assert not views[..., 3].any()
    assert (views[:, [0, -1], :, 0] == 255).all()
    assert ((views[..., 0] < 255).sum(axis=(1, 2)) > 2000).all()
    np.testing.assert_array_equal(views, figure(yaw=2, pitch=0.3).views(np.arange(20), look=Colouring.GREY))


@pytest.mark.parametrize(("yaw", "seen", "unseen"), [(0, FRONT, BACK), (np.pi, BACK, FRONT)])
def test_only_the_side_towards_the_camera_is_textured(yaw, seen, unseen):
    person = figure(yaw=yaw)
    assert share_seen(person.views(seen)) > 0.85
    assert share_seen(person.views(unseen)) < 0.1
    views = person.views()
    np.testing.assert_array_equal((views[..., :3] == RED).all(axis=-1), views[..., 3] == 255)


def test_left_and_right_are_not_mirrored():
    crop = np.full((128, 64, 3), RED, np.uint8)
    crop[:, 32:] = GREEN
    front = figure(crop).views(FRONT)[0]
    assert (front[100, 56, :3] == RED).all()
    assert (front[100, 72, :3] == GREEN).all()


def test_stripes_finer_than_the_mesh_survive():
    crop = np.zeros((256, 128, 3), np.uint8)
    crop[np.arange(256) % 8 < 4] = 255
    chest = figure(crop).views(FRONT)[0, 70:120, 64, 0] > 127
    assert 12 <= np.count_nonzero(np.diff(chest)) <= 16


def test_an_arm_in_front_hides_the_trunk_behind_it():
    plain, folded = (
        figure().point_cloud(),
        figure(left_arm_flex=0.5, left_elbow_flex=1.2, left_arm_twist=1.3).point_cloud(),
    )
    belly = (np.abs(plain["x"]) < 0.1) & (plain["y"] > 0.1) & (plain["y"] < 0.3) & (plain["seen"] > 0)
    assert 0.1 < (folded["seen"][belly] == 0).mean() < 0.8


@pytest.mark.parametrize("look", [Colouring.TEXTURED, Colouring.WRAPPED])
def test_nothing_outside_the_mask_reaches_the_body(look):
    crop, mask = np.full((128, 64, 3), RED, np.uint8), np.ones((128, 64), bool)
    crop[70:], mask[69:] = GREEN, False
    views = figure(crop, mask).views(np.arange(20), look=look)
    assert (views[..., 1] <= views[..., 2]).all()
    assert 0.3 < share_seen(views[FRONT]) < 0.7


def test_wrapping_colours_the_back_but_does_not_call_it_seen():
    textured, wrapped = (figure().views(BACK, look=look) for look in (Colouring.TEXTURED, Colouring.WRAPPED))
    np.testing.assert_array_equal(wrapped[..., 3], textured[..., 3])
    assert (wrapped[..., :3] == RED).all(axis=-1).sum() > 0.95 * (textured[..., 0] < 255).sum()


def test_a_point_cloud_covers_the_body_and_is_coloured_in_front():
    cloud = figure().point_cloud(2000)
    seen = cloud["seen"] > 0
    assert len(cloud) == 2000
    assert 1.6 < np.ptp(cloud["y"]) < 1.8
    assert 0.3 < seen.mean() < 0.55
    assert (cloud["red"][seen] == 255).all()
    assert not cloud["blue"][seen].any()
    assert cloud["z"][seen].mean() > cloud["z"][~seen].mean() + 0.04
