"""Writes files atomically, and encodes pictures and point clouds for them."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from crosscam.errors import InputError

_PLY_TYPES = {"f": "float", "u": "uchar"}


def write_whole(path: Path, content: bytes, scratch: Path | None = None) -> None:
    """Writes a file whole or not at all. A killed process leaves its remains in `scratch`, on the same disk."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch or path.parent, prefix=".unfinished-") as folder:
            Path(folder, "file").write_bytes(content)
            Path(folder, "file").replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def picture_bytes(picture: np.ndarray, suffix: str) -> bytes:
    return cv2.imencode(suffix, np.ascontiguousarray(picture))[1].tobytes()


def ply_bytes(points: np.ndarray) -> bytes:
    """A record array of float32 and uint8 fields as a binary PLY point cloud."""
    properties = (f"property {_PLY_TYPES[points.dtype[name].kind]} {name}" for name in points.dtype.names or ())
    header = ("ply", "format binary_little_endian 1.0", f"element vertex {len(points)}", *properties, "end_header", "")
    return "\n".join(header).encode() + points.tobytes()
