import numpy as np
import pytest

from crosscam.body import mannequin
from crosscam.body.raster import NO_FACE, interpolate, rasterise, vertex_normals
from scripts.train_pose_prior import random_poses

ANTICLOCKWISE = np.array([[0, 1, 2]])


def reference(points, faces, height, width):
    """Every face against every pixel, whichever way it faces."""
    rows, columns = np.mgrid[:height, :width] + 0.5
    pixels = np.stack([columns, rows, np.ones_like(rows)]).reshape(3, -1)
    nearest, depth, blend = np.full(rows.size, NO_FACE), np.full(rows.size, np.inf), np.zeros((3, rows.size))
    for face, corners in enumerate(points[faces].astype(float)):
        weights = np.linalg.inv(np.vstack([corners[:, :2].T, np.ones(3)])) @ pixels
        z = corners[:, 2] @ weights
        wins = (weights >= 0).all(axis=0) & (z < depth)
        nearest[wins], depth[wins], blend[:, wins] = face, z[wins], weights[:, wins]
    return nearest.reshape(rows.shape), depth.reshape(rows.shape), blend[1:].T.reshape(height, width, 2)


@pytest.mark.parametrize(("seed", "zoom"), [(0, 48), (1, 48), (2, 120)])
def test_agrees_with_the_plain_reference(seed, zoom):
    body = mannequin()
    vertices, _ = body.pose(random_poses(np.random.default_rng(seed), 1)[0], np.zeros(10))
    points = (vertices * (zoom, -zoom, -1) + (24, 44, 0)).astype(np.float32)
    face, depth, blend = reference(points, body.faces, 96, 48)
    drawn = rasterise(points, body.faces, 96, 48)
    covered = face != NO_FACE
    assert covered.sum() > 500
    np.testing.assert_array_equal(drawn.face, face)
    np.testing.assert_allclose(drawn.depth, depth, atol=1e-5)
    np.testing.assert_allclose(drawn.blend[covered], blend[covered], atol=1e-4)


def test_an_edge_through_pixel_centres_leaves_no_crack():
    square = np.array([[0, 0, 1], [0, 7, 1], [7, 7, 1], [7, 0, 1]])
    assert (rasterise(square, np.array([[0, 1, 2], [0, 2, 3]]), 7, 7).face != NO_FACE).all()


@pytest.mark.parametrize(
    "corners",
    [
        [[0, 0, 1], [8, 0, 1], [0, 8, 1]],  # facing away
        [[1, 1, 1], [4, 4, 1], [7, 7, 1]],  # no area
        [[-9, -9, 1], [-9, -1, 1], [-1, -9, 1]],
        [[1e30, 0, 1], [1e30, 8, 1], [2e30, 0, 1]],
        [[np.nan, 0, 1], [0, 8, 1], [8, 0, 1]],
        [[0, 0, 1], [0, np.inf, 1], [8, 0, 1]],
    ],
)
def test_draws_nothing_of_a_face_that_cannot_be_seen(corners):
    assert (rasterise(np.array(corners), ANTICLOCKWISE, 8, 8).face == NO_FACE).all()


def test_interpolating_positions_gives_the_pixels_centres():
    points = np.array([[1, 0, 1], [0, 8, 2], [8, 2, 3]], float)
    covered, values = interpolate(rasterise(points, ANTICLOCKWISE, 8, 8), ANTICLOCKWISE, points)
    np.testing.assert_allclose(values[:, 1::-1], np.argwhere(covered) + 0.5, atol=1e-5)


def test_normals_of_a_tetrahedron_point_outwards():
    corners = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], np.float32)
    faces = np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]], np.int32)
    np.testing.assert_allclose(vertex_normals(corners, faces), corners / 3**0.5, atol=1e-6)
