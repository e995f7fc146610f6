"""A linear body model in SMPL's form, and the skinning that poses it."""

import functools
import hashlib
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from crosscam.body.skeleton import JOINT_COUNT, accumulate, joint_rotations, place

DATA = Path(__file__).with_name("data")
MANNEQUIN_FILE = DATA / "mannequin.npz"


@dataclass(frozen=True, eq=False)
class Body:
    """A skinned mesh with a linear shape model.

    The last axis of `vertices` and `landmarks` holds the mean, then ten shape directions of unit variance.
    """

    vertices: np.ndarray
    """(vertices, 3, 11), at rest."""
    landmarks: np.ndarray
    """(41, 3, 11), at rest: 24 joints, then 17 keypoints."""
    faces: np.ndarray
    """(faces, 3), anticlockwise from outside."""
    weights: np.ndarray
    """(vertices, 24): how far each vertex follows each joint."""
    to_t_pose: np.ndarray
    """(24, 3, 3): turns each bone from rest to SMPL's T-pose, so that a pose means the same on every body."""
    pose_directions: np.ndarray
    """(vertices, 3, 207): SMPL's pose correctives. The last axis is empty for a body without them."""

    @classmethod
    def load(cls, path: Path) -> "Body":
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    @functools.cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.vertices.tobytes()).hexdigest()[:16]

    def arrays(self) -> dict[str, np.ndarray]:
        """Returns the arrays by name, as `load` expects to find them in an .npz file."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def skin(self, rotations: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns vertices and landmarks, centred on the pelvis, for joint rotations (24, 3, 3) and a shape (10,)."""
        blend = np.append(1.0, shape).astype(np.float32)
        rest = (self.vertices.reshape(-1, len(blend)) @ blend).reshape(-1, 3)
        if self.pose_directions.size:
            rest += self.pose_directions @ (rotations[1:] - np.eye(3)).ravel().astype(np.float32)
        transforms, landmarks = self.bones(rotations, shape)
        blended = (self.weights @ transforms).reshape(-1, 3, 4)
        return np.einsum("vij,vj->vi", blended[..., :3], rest) + blended[..., 3], landmarks

    def bones(self, rotations: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each bone's transform from rest, as flattened 3x4 matrices (24, 12), and the posed landmarks."""
        rest_landmarks = (self.landmarks @ np.append(1.0, shape).astype(np.float32))[..., None]
        turns = accumulate(rotations) @ self.to_t_pose
        landmarks = place(turns, rest_landmarks)
        shifts = landmarks[:JOINT_COUNT] - turns @ rest_landmarks[:JOINT_COUNT]
        return np.concatenate([turns, shifts], axis=2, dtype=np.float32).reshape(JOINT_COUNT, 12), landmarks[..., 0]

    def pose(self, angles: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the vertices and landmarks, as `skin` does, for a pose given as the angles of `skeleton.HINGES`."""
        return self.skin(joint_rotations(np.asarray(angles, np.float64))[0], shape)


@functools.cache
def mannequin() -> Body:
    """Returns the default body, which ships with the package."""
    return Body.load(MANNEQUIN_FILE)
