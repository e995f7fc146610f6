import numpy as np
import pytest

from crosscam.body import mannequin
from crosscam.body.projection import ANGLES, CAMERA, PARAMETER_COUNT, SHAPE, project, project_keypoints
from crosscam.body.skeleton import ANGLE, HINGE_COUNT, JOINT_COUNT, JOINTS
from scripts.train_pose_prior import clean_samples

AVERAGE = np.zeros(10)


def test_the_mannequin_is_a_closed_surface_of_a_persons_height():
    body = mannequin()
    edges = {(a, b) for face in body.faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True)}
    assert len(edges) == body.faces.size
    assert all((b, a) in edges for a, b in edges)
    np.testing.assert_allclose(body.weights.sum(axis=1), 1, atol=1e-5)
    assert 1.65 < np.ptp(body.pose(np.zeros(HINGE_COUNT), AVERAGE)[0][:, 1]) < 1.8


def test_no_rotation_is_smpls_t_pose():
    _, landmarks = mannequin().skin(np.tile(np.eye(3), (JOINT_COUNT, 1, 1)), AVERAGE)
    arm = landmarks[JOINTS.index("left_wrist")] - landmarks[JOINTS.index("left_shoulder")]
    np.testing.assert_allclose(arm / np.linalg.norm(arm), (1, 0, 0), atol=1e-3)


@pytest.mark.parametrize(("side", "outwards"), [("left", 1), ("right", -1)])
@pytest.mark.parametrize(
    ("hinge", "joint", "direction"),
    [
        ("hip_flex", "knee", (0, 0, 1)),
        ("hip_spread", "knee", (1, 0, 0)),
        ("knee_flex", "ankle", (0, 0, -1)),
        ("arm_flex", "elbow", (0, 0, 1)),
        ("arm_spread", "elbow", (1, 0, 0)),
        ("elbow_flex", "wrist", (0, 0, 1)),
    ],
)
def test_hinges_bend_the_way_people_do(side, outwards, hinge, joint, direction):
    bent = 0.3 * np.eye(HINGE_COUNT)[ANGLE[f"{side}_{hinge}"]]
    moved = (mannequin().pose(bent, AVERAGE)[1] - mannequin().pose(0 * bent, AVERAGE)[1])[
        JOINTS.index(f"{side}_{joint}")
    ]
    assert moved / np.linalg.norm(moved) @ np.multiply(direction, (outwards, 1, 1)) > 0.9


def test_projected_keypoints_and_their_derivatives_match_the_skinned_body():
    body = mannequin()
    parameters = clean_samples(body, np.random.default_rng(3), 1).parameters[0]

    def slowly(at):
        return project(body.pose(at[ANGLES], at[SHAPE])[1][JOINT_COUNT:], at[CAMERA])

    keypoints, slopes = project_keypoints(parameters, body.landmarks, body.to_t_pose)
    np.testing.assert_allclose(keypoints, slowly(parameters), atol=1e-6)
    differences = [slowly(parameters + step) - slowly(parameters - step) for step in 1e-3 * np.eye(PARAMETER_COUNT)]
    np.testing.assert_allclose(slopes, np.dstack(differences) / 2e-3, atol=1e-5)
