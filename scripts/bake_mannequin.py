"""Bakes anny's MakeHuman body into crosscam/body/data/mannequin.npz. Needs the extra `bake`, 2 GB and two minutes."""

import anny
import numpy as np
import scipy.sparse
import torch
from scipy.spatial.transform import Rotation

from crosscam.body.model import MANNEQUIN_FILE, Body
from crosscam.body.raster import vertex_normals
from crosscam.body.skeleton import JOINT_COUNT, JOINT_PARENTS, JOINTS, KEYPOINTS, SHAPE_COUNT

# Never `smpl` or `smplx`: those topologies download data that is for non-commercial use only.
TOPOLOGY = "notoes_collapse10pc"
PEOPLE = 400
PHENOTYPES = {
    "gender": (0.15, 0.85),
    "age": (0.6, 0.9),
    "muscle": (0.3, 0.7),
    "weight": (0.35, 1.0),
    "height": (0.25, 0.6),
    "proportions": (0.0, 1.0),
}
STATURE, STATURE_SPREAD = 1.70, 0.075
CLOTHING = 0.01
BONES = {
    "pelvis": "root",
    "spine1": "spine04",
    "spine2": "spine02",
    "spine3": "spine01",
    "neck": "neck01",
    "head": "head",
} | {
    f"{side}_{joint}": f"{bone}.{side[0].upper()}"
    for side in ("left", "right")
    for joint, bone in {
        "hip": "upperleg01",
        "knee": "lowerleg01",
        "ankle": "foot",
        "foot": "toe3-1",
        "collar": "clavicle",
        "shoulder": "upperarm01",
        "elbow": "lowerarm01",
        "wrist": "wrist",
        "hand": "finger3-1",
    }.items()
}
Z_UP_TO_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def draw_people(coarse: anny.Anny) -> np.ndarray:
    """(people, vertices + landmarks, 3): adults of many builds, each with the pelvis on the origin."""
    random = np.random.default_rng(0)
    phenotypes = {name: torch.tensor(random.uniform(*span, PEOPLE)) for name, span in PHENOTYPES.items()}
    # The keypoints are defined on vertices that the coarse mesh lacks.
    fine = anny.Anny(skinning_method="lbs")
    fine_vertices = fine(phenotype_kwargs=phenotypes)["rest_vertices"]
    keypoints = anny.KeypointsRegressor.coco(fine, list(KEYPOINTS))({"vertices": fine_vertices})
    rest = coarse(phenotype_kwargs=phenotypes)
    joints = rest["rest_bone_heads"][:, [coarse.bone_labels.index(BONES[joint]) for joint in JOINTS]]
    people = (torch.cat([rest["rest_vertices"], joints, keypoints], dim=1) - joints[:, :1]).numpy() @ Z_UP_TO_Y_UP
    statures = random.normal(STATURE, STATURE_SPREAD, PEOPLE)
    return people * (statures / np.ptp(people[..., 1], axis=1))[:, None, None]


def merged_weights(model: anny.Anny) -> np.ndarray:
    """Each of anny's bones hands its skinning weights to its nearest ancestor that is one of our joints."""
    joint_of = {model.bone_labels.index(bone): JOINTS.index(joint) for joint, bone in BONES.items()}
    for bone, parent in enumerate(model.bone_parents):
        if bone not in joint_of:
            joint_of[bone] = joint_of[parent]
    joints = np.array([joint_of[bone] for bone in range(len(joint_of))])[model.vertex_bone_indices.numpy()]
    weights = np.einsum("vb,vbj->vj", model.vertex_bone_weights.numpy(), np.eye(JOINT_COUNT)[joints])
    return weights / weights.sum(axis=1, keepdims=True)


def smoothed(vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Taubin's smoothing, which does not shrink, takes the face and the anatomy off the head and the trunk."""
    edges = scipy.sparse.coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
    neighbours = (edges + edges.T).tocsr()
    trunk = [JOINTS.index(joint) for joint in ("pelvis", "spine1", "spine2", "spine3", "head")]
    strength = weights[:, trunk].sum(axis=1, keepdims=True)
    flat = vertices.reshape(len(vertices), -1)
    for step in (0.5, -0.52) * 8:
        flat = flat + step * strength * (neighbours @ flat / neighbours.sum(axis=1)[:, None] - flat)
    return flat.reshape(vertices.shape)


def clothed(vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pads all but the hands, so that the body covers more of a clothed person's pixels."""
    hands = [index for index, joint in enumerate(JOINTS) if joint.endswith(("wrist", "hand"))]
    padded = vertices.copy()
    padded[..., 0] += (
        CLOTHING * (1 - weights[:, hands].sum(axis=1, keepdims=True)) * vertex_normals(padded[..., 0], faces)
    )
    return padded


def turns_to_t_pose(joints: np.ndarray) -> np.ndarray:
    """anny rests in an A-pose with bent elbows and its feet apart. These turns straighten its limbs."""
    aims: dict[str, tuple[float, float, float]] = {}
    for side, outwards in (("left", 1), ("right", -1)):
        aims[f"{side}_shoulder"] = aims[f"{side}_elbow"] = (outwards, 0, 0)
        aims[f"{side}_hip"] = aims[f"{side}_knee"] = (-0.02 * outwards, -1, -0.03)
    turns = np.tile(np.eye(3), (JOINT_COUNT, 1, 1))
    for joint, name in enumerate(JOINTS):
        if joint and not name.endswith("ankle"):
            turns[joint] = turns[JOINT_PARENTS[joint]]
        if name in aims:
            bone = turns[joint] @ (joints[JOINT_PARENTS.index(joint)] - joints[joint])
            turns[joint] = Rotation.align_vectors(aims[name], bone)[0].as_matrix() @ turns[joint]
    return turns


def main() -> None:
    model = anny.Anny(topology=TOPOLOGY, skinning_method="lbs")
    people = draw_people(model)
    mean = people.mean(axis=0)
    _, strengths, directions = np.linalg.svd((people - mean).reshape(PEOPLE, -1), full_matrices=False)
    directions = directions[:SHAPE_COUNT] * strengths[:SHAPE_COUNT, None] / np.sqrt(PEOPLE)
    linear = np.dstack([mean, *directions.reshape(SHAPE_COUNT, -1, 3)])
    weights, faces = merged_weights(model), model.faces.numpy().astype(np.int32)
    vertices, landmarks = linear[: len(weights)], linear[len(weights) :]
    for step in (smoothed, clothed, smoothed):
        vertices = step(vertices, faces, weights)
    body = Body(
        vertices=np.ascontiguousarray(vertices, np.float32),
        landmarks=np.ascontiguousarray(landmarks),
        faces=faces,
        weights=weights.astype(np.float32),
        to_t_pose=turns_to_t_pose(landmarks[..., 0]),
        pose_directions=np.zeros((len(weights), 3, 0), np.float32),
    )
    np.savez_compressed(MANNEQUIN_FILE, allow_pickle=False, **body.arrays())
    print(f"{MANNEQUIN_FILE}: {len(vertices)} vertices, {len(faces)} faces, {MANNEQUIN_FILE.stat().st_size} bytes")


if __name__ == "__main__":
    main()
