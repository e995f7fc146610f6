import pickle
import sys
import types

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.transform import Rotation

from crosscam.body import Figure, Fit, load_smpl, mannequin, smpl
from crosscam.body.finder import Observation
from crosscam.body.fit import fit_keypoints
from crosscam.body.skeleton import JOINT_PARENTS
from crosscam.errors import InputError, ModelError
from scripts.train_pose_prior import clean_samples
from tests.support.bodies import reprojection_errors

smplx = pytest.importorskip("smplx")
torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(smpl, "cache_folder", lambda name: tmp_path / name)


@pytest.fixture(scope="module")
def arrays():
    """A file in SMPL's format: the mannequin in a T-pose, padded to 6,890 vertices, with made-up pose correctives."""
    body, random = mannequin(), np.random.default_rng(0)
    t_pose = np.tile(np.eye(3), (24, 1, 1))
    posed = np.dstack([np.vstack(body.skin(t_pose, shape)) for shape in np.eye(11, 10, -1)])
    posed[..., 1:] -= posed[..., :1]
    count = len(body.vertices)
    vertices, weights = np.zeros((6890, 3, 11)), np.tile(np.eye(24)[15], (6890, 1))
    vertices[3000 : 3000 + count], weights[3000 : 3000 + count] = posed[:count], body.weights
    vertices[:24] = posed[count : count + 24]
    # SMPL's left and right eye are 2800 and 6260, and its ears 583 and 4071.
    vertices[[332, 2800, 6260, 583, 4071]], weights[4071] = posed[count + 24 : count + 29], np.eye(24)[15]
    vertices[..., 0] += (0, -0.2, 0.03)
    vertices[..., 1:] = -vertices[..., :0:-1]
    return {
        "v_template": vertices[..., 0],
        "shapedirs": vertices[..., 1:],
        "posedirs": random.normal(0, 0.001, (6890, 3, 207)).astype(np.float32),
        "J_regressor": scipy.sparse.csc_matrix(np.eye(24, 6890)),
        "kintree_table": np.array([JOINT_PARENTS, range(24)]).astype(np.uint32),
        "weights": weights,
        "f": body.faces.astype(np.uint32) + 3000,
        "bs_style": "lbs",
    }


def pickled(folder, content, protocol=4):
    (path := folder / "SMPL_NEUTRAL.pkl").write_bytes(pickle.dumps(content, protocol))
    return path


def test_skinning_agrees_with_smplx(arrays, tmp_path):
    path, random = pickled(tmp_path, arrays), np.random.default_rng(1)
    pose, shape = random.normal(0, 0.5, (24, 3)), random.normal(size=10)
    flat_pose, betas = (torch.tensor(each, dtype=torch.float32).reshape(1, -1) for each in (pose, shape))
    with torch.no_grad():
        theirs = smplx.SMPL(str(path))(betas=betas, global_orient=flat_pose[:, :3], body_pose=flat_pose[:, 3:])
    vertices, landmarks = load_smpl(path).skin(Rotation.from_rotvec(pose).as_matrix(), shape)
    pelvis = theirs.joints[0, 0]
    np.testing.assert_allclose(vertices, theirs.vertices[0] - pelvis, atol=1e-5)
    np.testing.assert_allclose(landmarks[:24], theirs.joints[0, :24] - pelvis, atol=1e-5)


def test_a_smpl_body_is_fitted_and_drawn(arrays, tmp_path):
    body = load_smpl(pickled(tmp_path, arrays))
    keypoints = clean_samples(body, np.random.default_rng(2), 1, walkers_only=True).keypoints[0]
    fit = Fit(fit_keypoints(body, keypoints), Observation(keypoints, np.ones((128, 64), bool), 0.5))
    assert np.linalg.norm(reprojection_errors(body, fit) * (64, 128), axis=1).mean() < 2
    views = Figure(body, fit, np.full((128, 64, 3), (10, 20, 30), np.uint8)).views()
    assert (views == (10, 20, 30, 255)).all(axis=-1).sum() > 10_000


def test_chumpy_objects_and_npz_files_give_the_same_body(arrays, tmp_path, monkeypatch):
    plain = load_smpl(pickled(tmp_path, arrays))
    module = types.ModuleType("chumpy.ch")
    module.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    wrapped = module.Ch()
    wrapped.x, wrapped._dirty_vars = arrays["shapedirs"], set()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "chumpy", types.ModuleType("chumpy"))
        patch.setitem(sys.modules, "chumpy.ch", module)
        old_style = pickled(tmp_path, arrays | {"shapedirs": wrapped}, protocol=2)
    np.savez(tmp_path / "smpl.npz", **arrays | {"J_regressor": arrays["J_regressor"].toarray()})
    for path in (old_style, tmp_path / "smpl.npz"):
        np.testing.assert_equal(load_smpl(path).arrays(), plain.arrays())


def test_only_the_first_load_needs_smplx(arrays, tmp_path, monkeypatch):
    path = pickled(tmp_path, arrays)
    first = load_smpl(path)
    monkeypatch.setitem(sys.modules, "smplx", None)
    np.testing.assert_array_equal(load_smpl(path).vertices, first.vertices)
    with pytest.raises(InputError, match=r"needs the package smplx, from the extra crosscam\[smpl\]: .*pip install"):
        load_smpl(pickled(tmp_path, {}))


def test_a_pickle_that_calls_a_function_is_refused(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            import os

            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ModelError, match="mkdir, which is not an array"):
        load_smpl(pickled(tmp_path, {"f": MakesFolder()}))
    assert not (tmp_path / "made").exists()


def test_wrong_files_are_named_with_the_cause(arrays, tmp_path):
    with pytest.raises(ModelError, match=r"absent\.pkl: No such file"):
        load_smpl(tmp_path / "absent.pkl")
    with pytest.raises(ModelError, match="lacks shapedirs"):
        load_smpl(pickled(tmp_path, {"v_template": arrays["v_template"]}))
    with pytest.raises(ModelError, match="SMPL-X are other models"):
        load_smpl(pickled(tmp_path, arrays | {"weights": np.zeros((6890, 52))}))
    with pytest.raises(ModelError, match="not triangles of its vertices"):
        load_smpl(pickled(tmp_path, arrays | {"f": arrays["f"] + 6000}))
    path = pickled(tmp_path, arrays)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ModelError, match="is not a SMPL model"):
        load_smpl(path)
