"""Loads a user's own SMPL file as a `Body`. SMPL is licensed to each user, and never ships with Crosscam."""

import contextlib
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from crosscam.body.model import Body
from crosscam.body.skeleton import JOINT_COUNT, JOINT_PARENTS, JOINTS, KEYPOINTS, SHAPE_COUNT
from crosscam.errors import ModelError, first_line
from crosscam.extras import require
from crosscam.media.files import write_whole
from crosscam.models.catalogue import sha256_of
from crosscam.models.weights import cache_folder

VERTEX_COUNT = 6890
CONVERSION_VERSION = 1
FACE_KEYPOINTS = ("nose", "leye", "reye", "lear", "rear")
"""smplx's names for the vertices that are COCO's first five keypoints."""


def load_smpl(path: Path) -> Body:
    """Reads SMPL's .pkl, or an .npz of the same arrays. Only the first call for a file imports smplx and torch."""
    try:
        cached = cache_folder("bodies") / f"smpl-{sha256_of(path)[:16]}-v{CONVERSION_VERSION}.npz"
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    if not cached.exists():
        require("smpl", "smplx")
        try:
            body = _convert(_read_arrays(path))
        except Exception as error:  # A damaged pickle can raise anything.
            raise ModelError(f"{path} is not a SMPL model: {first_line(error)}") from error
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **body.arrays())
        write_whole(cached, content.getvalue())
    return Body.load(cached)


class _Inert:
    """Stands in for the chumpy and scipy objects in SMPL's pickle, and only keeps their attributes."""

    def array(self) -> np.ndarray:
        state = vars(self)
        if "indptr" not in state:
            return np.asarray(state["x"])
        dense = np.zeros(state.get("_shape") or state["shape"])
        lines = np.repeat(np.arange(len(state["indptr"]) - 1), np.diff(state["indptr"]))
        by_column = len(state["indptr"]) - 1 == dense.shape[1]
        np.add.at(dense.T if by_column else dense, (lines, state["indices"]), state["data"])
        return dense


class _ArraysOnly(pickle.Unpickler):
    """An unpickler that builds only arrays and plain containers, so that a file cannot run code."""

    _ALLOWED = frozenset(
        {
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.multiarray", "scalar"),
            ("numpy._core.numeric", "_frombuffer"),
            ("builtins", "set"),
            ("builtins", "object"),
            ("copyreg", "_reconstructor"),
            ("_codecs", "encode"),
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(("chumpy.", "scipy.sparse.")):
            return _Inert
        module = {"__builtin__": "builtins", "copy_reg": "copyreg"}.get(module, module)
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in self._ALLOWED:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not an array")
        return super().find_class(module, name)


def _read_arrays(path: Path) -> dict[str, Any]:
    # smplx would unpickle the file blindly, and needs the abandoned chumpy to do so.
    if path.suffix.lower() == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    with path.open("rb") as file:
        content = _ArraysOnly(file, encoding="latin1").load()
    return {name: value.array() if isinstance(value, _Inert) else value for name, value in content.items()}


def _convert(arrays: dict[str, Any]) -> Body:
    import smplx
    from smplx.utils import Struct
    from smplx.vertex_ids import vertex_ids

    needed = ("v_template", "shapedirs", "posedirs", "J_regressor", "kintree_table", "weights", "f")
    if missing := [name for name in needed if name not in arrays]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    with contextlib.redirect_stdout(io.StringIO()):  # smplx prints a warning for every ten-shape file.
        model = smplx.SMPL("", data_struct=Struct(**arrays), num_betas=SHAPE_COUNT)
    if model.lbs_weights.shape != (VERTEX_COUNT, JOINT_COUNT) or tuple(model.parents.tolist()) != JOINT_PARENTS:
        raise ValueError("it lacks SMPL's 6,890 vertices and 24 joints; SMPL-H and SMPL-X are other models")
    vertices = np.zeros((VERTEX_COUNT, 3, 1 + SHAPE_COUNT), np.float32)
    vertices[..., 0], vertices[..., 1 : 1 + model.num_betas] = model.v_template.numpy(), model.shapedirs.numpy()
    joints = np.tensordot(model.J_regressor.numpy(), vertices, 1)
    face = vertices[[vertex_ids["smplh"][name] for name in FACE_KEYPOINTS]]
    limbs = joints[[JOINTS.index(name) for name in KEYPOINTS[len(face) :]]]
    body = Body(
        vertices=vertices,
        landmarks=np.concatenate([joints, face, limbs], dtype=np.float64),
        faces=model.faces.astype(np.int32),
        weights=model.lbs_weights.numpy(),
        to_t_pose=np.tile(np.eye(3), (JOINT_COUNT, 1, 1)),
        pose_directions=np.ascontiguousarray(model.posedirs.numpy().T).reshape(VERTEX_COUNT, 3, 9 * (JOINT_COUNT - 1)),
    )
    if not all(np.isfinite(array).all() for array in body.arrays().values()):
        raise ValueError("it holds numbers that are not finite")
    if body.faces.shape[1:] != (3,) or not 0 <= body.faces.min() <= body.faces.max() < VERTEX_COUNT:
        raise ValueError("its faces are not triangles of its vertices")
    return body
