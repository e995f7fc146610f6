"""A z-buffer rasteriser. Points are (x, y, depth): pixels right and down from the corner, and nearer is smaller."""

from typing import NamedTuple

import numba
import numpy as np

NO_FACE = -1


class Fragments(NamedTuple):
    """The result of rasterising: the nearest face at the centre of each pixel."""

    face: np.ndarray
    """(height, width): a face's index, or NO_FACE."""
    depth: np.ndarray
    """(height, width): infinite where there is no face."""
    blend: np.ndarray
    """(height, width, 2): the weights of the face's second and third corners. Undefined where there is no face."""


def rasterise(points: np.ndarray, faces: np.ndarray, height: int, width: int) -> Fragments:
    """Draws the faces that run anticlockwise on the screen, which for a closed mesh are all that can be seen."""
    return Fragments(*fill(np.ascontiguousarray(points, np.float32), np.asarray(faces, np.int32), height, width))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def fill(points: np.ndarray, faces: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kernel of `rasterise`, which other numba functions can call. Returns the three arrays of `Fragments`."""
    nearest = np.full((height, width), NO_FACE, np.int32)
    depth = np.full((height, width), np.inf, np.float32)
    blend = np.empty((height, width, 2), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        # From here on, whole numbers are the centres of pixels.
        ax, ay, az = points[a, 0] - 0.5, points[a, 1] - 0.5, points[a, 2]
        bx, by = points[b, 0] - 0.5 - ax, points[b, 1] - 0.5 - ay
        cx, cy = points[c, 0] - 0.5 - ax, points[c, 1] - 0.5 - ay
        area = bx * cy - by * cx
        if not -np.inf < area < 0:
            continue
        left, right = _span(ax + min(0.0, bx, cx), ax + max(0.0, bx, cx), width)
        top, bottom = _span(ay + min(0.0, by, cy), ay + max(0.0, by, cy), height)
        bz, cz = points[b, 2] - az, points[c, 2] - az
        b_per_x, b_per_y, c_per_x, c_per_y = cy / area, -cx / area, -by / area, bx / area
        for y in range(top, bottom):
            b_of_row, c_of_row = b_per_y * (y - ay) - b_per_x * ax, c_per_y * (y - ay) - c_per_x * ax
            for x in range(left, right):
                of_b, of_c = b_of_row + b_per_x * x, c_of_row + c_per_x * x
                z = az + of_b * bz + of_c * cz
                # The tolerance prevents cracks along shared edges. `&` makes this one branch, which is faster.
                if (min(of_b, of_c, 1 - of_b - of_c) >= -1e-9) & (z < depth[y, x]):
                    depth[y, x], nearest[y, x], blend[y, x, 0], blend[y, x, 1] = z, face, of_b, of_c
    return nearest, depth, blend


@numba.njit(inline="always")
def _span(low: float, high: float, size: int) -> tuple[numba.uint64, numba.uint64]:
    # Unsigned, so that indexing needs no check for negative numbers.
    return numba.uint64(min(max(np.ceil(low), 0.0), size)), numba.uint64(min(max(np.floor(high) + 1, 0.0), size))


@numba.njit(cache=True, nogil=True)
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Returns unit normals (vertices, 3), from the faces around each vertex weighted by area."""
    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            cross = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            cross -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, axis] += cross
            normals[b, axis] += cross
            normals[c, axis] += cross
    for vertex in range(len(normals)):
        length = np.sqrt(normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2) + 1e-20
        for axis in range(3):
            normals[vertex, axis] /= length
    return normals


def interpolate(fragments: Fragments, faces: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolates values (vertices, n). Returns the covered pixels (height, width), and their values (pixels, n)."""
    covered = fragments.face != NO_FACE
    a, b, c = values[faces[fragments.face[covered]].T]
    blend = fragments.blend[covered]
    return covered, a + blend[:, :1] * (b - a) + blend[:, 1:] * (c - a)
