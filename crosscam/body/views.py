"""Renders a fitted body from the vertices of a dodecahedron, or samples it as a point cloud."""

import functools
import itertools
from enum import StrEnum
from typing import Any

import cv2
import numba
import numpy as np

from crosscam.body.fit import Fit
from crosscam.body.model import Body
from crosscam.body.projection import ANGLES, CAMERA, SHAPE, project
from crosscam.body.raster import NO_FACE, fill, vertex_normals
from crosscam.body.skeleton import joint_rotations

VIEW_COUNT = 12
VIEW_METRES = 2.0
"""The height that a rendered view spans. It is the same for everyone, so that builds stay comparable."""
BACKGROUND = 255
SEEN = 255
DARKEST, LIGHT_RANGE = 70, 130
DEPTH_TOLERANCE = 0.05
"""A point further than this many metres behind the nearest surface is hidden by the body itself."""
LEAST_FACING = 0.05
"""The lowest cosine to the camera at which a surface is textured. Below it, one pixel would smear along the body."""
_GOLDEN = (1 + 5**0.5) / 2

POINT = np.dtype([*((axis, "<f4") for axis in "xyz"), *((name, "u1") for name in ("red", "green", "blue", "seen"))])


class Colouring(StrEnum):
    """How a rendered body is coloured."""

    GREY = "grey"
    """Shaded grey with no texture, as in the MV-ReID paper."""
    TEXTURED = "textured"
    """The crop's colours where the camera saw the body, and grey elsewhere."""
    WRAPPED = "wrapped"
    """Textured, and the far side borrows the colours in front of it. It still counts as not seen."""


def _dodecahedron() -> np.ndarray:
    signs = np.array(list(itertools.product((1, -1), repeat=3)))
    rectangle = signs[:4] * (0, 1 / _GOLDEN, _GOLDEN)
    vertices = np.vstack([signs, *(np.roll(rectangle, shift, axis=1) for shift in range(3))]) / 3**0.5
    x, y, z = vertices.T
    # The fixed views come first, in order around the body: those from 21° below to 35° above.
    return vertices[np.lexsort((-y, np.arctan2(x, z).round(6) % (2 * np.pi), (y < -0.4) | (y > 0.6)))]


def _camera_towards(viewpoint: np.ndarray) -> np.ndarray:
    right = np.cross((0, 1, 0), viewpoint)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(viewpoint, right), viewpoint], np.float32)


VIEWPOINTS = _dodecahedron()
"""(20, 3): unit vectors from the body to each camera, in the body's own frame."""
FIXED_VIEWS = np.arange(VIEW_COUNT)
CAMERAS = np.array([_camera_towards(viewpoint) for viewpoint in VIEWPOINTS])


def random_views(random: np.random.Generator, count: int = VIEW_COUNT, among: int = len(VIEWPOINTS)) -> np.ndarray:
    """Draws `count` distinct indices into the first `among` of `VIEWPOINTS`, to pass to `Figure.views` in training."""
    return random.choice(among, count, replace=False)


def own_pose(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Returns the joint rotations in the body's own frame, and the rotation from that frame to the camera's."""
    rotations = joint_rotations(fit.parameters[ANGLES])[0]
    to_camera = rotations[0].copy()
    rotations[0] = np.eye(3)
    return rotations, to_camera


def crop_texture(crop: np.ndarray, view_height: int) -> np.ndarray:
    """Returns the crop as padded uint32 pixels. A large one is shrunk first, since sampling it would alias."""
    shrink = 2 * view_height / len(crop)
    if shrink < 1:
        size = (max(1, round(crop.shape[1] * shrink)), 2 * view_height)
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    padded = cv2.copyMakeBorder(cv2.cvtColor(crop, cv2.COLOR_BGR2BGRA), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    return padded.view(np.uint32)[..., 0]


class Figure:
    """A posed body that can be rendered from any side. It takes a body, its fit to a crop, and that crop as texture.

    >>> fitter = Fitter()
    >>> figure = Figure(fitter.body, fitter.fit(crop), crop)
    >>> figure.views().shape, len(figure.point_cloud())
    ((12, 256, 128, 4), 4096)
    """

    def __init__(self, body: Body, fit: Fit, crop: np.ndarray) -> None:
        self.body, self.fit, self.crop = body, fit, crop
        rotations, to_camera = own_pose(fit)
        self.vertices = body.skin(rotations, fit.parameters[SHAPE])[0]
        self.normals = vertex_normals(self.vertices, body.faces)
        in_camera = self.vertices @ to_camera.T
        fractions = project(in_camera, fit.parameters[CAMERA]) / (fit.observation.aspect, 1) + 0.5
        self.in_crop = np.column_stack([fractions, -in_camera[:, 2], self.normals @ to_camera[2]]).astype(np.float32)
        """(vertices, 4): x and y as fractions of the crop, depth, and how squarely the surface faces the camera."""

    def views(
        self,
        viewpoints: np.ndarray = FIXED_VIEWS,
        size: tuple[int, int] = (256, 128),
        look: Colouring = Colouring.TEXTURED,
    ) -> np.ndarray:
        """Renders (views, height, width, 4) uint8: BGR on white, then 255 where the camera saw the body."""
        centre = (self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2
        views = np.empty((len(viewpoints), *size, 4), np.uint8)
        mesh = (self.vertices - centre, self.normals, self.body.faces, self.in_crop)
        source = (crop_texture(self.crop, size[0]), self._nearest_own_depth(look), look == Colouring.WRAPPED)
        _draw(views.view(np.uint32)[..., 0], CAMERAS[viewpoints], *mesh, *source)
        return views

    def point_cloud(self, count: int = 4096, look: Colouring = Colouring.TEXTURED) -> np.ndarray:
        """Returns `count` `POINT`s spread evenly over the surface. An index means the same spot on every person."""
        corners, blend = _surface_points(self.body, count)
        values = np.einsum("pc,pcn->pn", blend, np.hstack([self.vertices, self.in_crop])[corners])
        source = (crop_texture(self.crop, 256), self._nearest_own_depth(look), look == Colouring.WRAPPED)
        blue, green, red, seen = _colours(values[:, 3:], *source).view(np.uint8).reshape(-1, 4).T
        return np.rec.fromarrays([*values[:, :3].T, red, green, blue, seen], dtype=POINT)

    def _nearest_own_depth(self, look: Colouring) -> np.ndarray:
        """Returns a depth map of the body over the crop, with -inf outside the person's mask."""
        if look == Colouring.GREY:
            return np.full((1, 1), -np.inf, np.float32)
        mask = self.fit.observation.mask
        height, width = mask.shape
        depth = fill(self.in_crop[:, :3] * np.array([width, height, 1], np.float32), self.body.faces, height, width)[1]
        depth[~mask] = -np.inf
        return depth


@functools.lru_cache(4)
def _surface_points(body: Body, count: int) -> tuple[np.ndarray, np.ndarray]:
    a, b, c = body.vertices[body.faces.T, :, 0]
    areas = np.cumsum(np.linalg.norm(np.cross(b - a, c - a), axis=1))
    faces = np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])
    return body.faces[faces], np.random.default_rng(0).dirichlet(np.ones(3), count).astype(np.float32)


@numba.njit(inline="always")
def _grey(light: float) -> int:
    return 0x010101 * int(DARKEST + LIGHT_RANGE * min(max(light, 0.0), 1.0))


def mix(first: Any, second: Any, share: Any) -> Any:
    """Blends two packed pixels, with `share`/256 of the second. Red and blue share one multiplication."""
    red_blue = ((first & 0xFF00FF) * (256 - share) + (second & 0xFF00FF) * share + 0x800080) >> 8
    green = ((first & 0xFF00) * (256 - share) + (second & 0xFF00) * share + 0x8000) >> 8
    return (red_blue & 0xFF00FF) | (green & 0xFF00)


_mix = numba.njit(inline="always")(mix)


@numba.njit(inline="always")
def _colour(
    x: float, y: float, depth: float, facing: float, light: float, texture: np.ndarray, nearest: np.ndarray, wrap: bool
) -> int:
    """Returns a surface point's blue, green, red and seen flag, in one integer, from its position in the crop."""
    if not (0 <= x < 1 and 0 <= y < 1) or not (wrap or facing > LEAST_FACING):
        return _grey(light)
    front = nearest[int(y * nearest.shape[0]), int(x * nearest.shape[1])]
    seen = facing > LEAST_FACING and depth < front + DEPTH_TOLERANCE
    if not (seen or (wrap and front > -np.inf)):
        return _grey(light)
    across, down = int(256 * (x * (texture.shape[1] - 2) + 0.5)), int(256 * (y * (texture.shape[0] - 2) + 0.5))
    column, row = across >> 8, down >> 8
    upper = _mix(np.int64(texture[row, column]), np.int64(texture[row, column + 1]), across & 255)
    lower = _mix(np.int64(texture[row + 1, column]), np.int64(texture[row + 1, column + 1]), across & 255)
    return _mix(upper, lower, down & 255) | (SEEN * seen << 24)


@numba.njit(cache=True, nogil=True)
def _colours(in_crop: np.ndarray, texture: np.ndarray, nearest: np.ndarray, wrap: bool) -> np.ndarray:
    colours = np.empty(len(in_crop), np.uint32)
    for index, point in enumerate(in_crop):
        colours[index] = _colour(point[0], point[1], point[2], point[3], 0.5, texture, nearest, wrap)
    return colours


@numba.njit(inline="always")
def _between(values: np.ndarray, column: int, a: int, b: int, c: int, of_b: float, of_c: float) -> float:
    first = values[a, column]
    return first + of_b * (values[b, column] - first) + of_c * (values[c, column] - first)


@numba.njit(cache=True, nogil=True)
def _draw(
    views: np.ndarray,
    cameras: np.ndarray,
    vertices: np.ndarray,
    normals: np.ndarray,
    faces: np.ndarray,
    in_crop: np.ndarray,
    texture: np.ndarray,
    nearest: np.ndarray,
    wrap: bool,
) -> None:
    _, height, width = views.shape
    zoom = height / VIEW_METRES
    points, lights = np.empty_like(vertices), np.empty((len(vertices), 1), np.float32)
    views[:] = 0x010101 * BACKGROUND
    for view, camera in enumerate(cameras):
        for vertex in range(len(vertices)):
            right = up = towards = light = 0.0
            for axis in range(3):
                right += camera[0, axis] * vertices[vertex, axis]
                up += camera[1, axis] * vertices[vertex, axis]
                towards += camera[2, axis] * vertices[vertex, axis]
                light += camera[2, axis] * normals[vertex, axis]
            points[vertex, 0], points[vertex, 1] = width / 2 + zoom * right, height / 2 - zoom * up
            points[vertex, 2], lights[vertex, 0] = -towards, light
        face_at, _, blend = fill(points, faces, height, width)
        for row in range(height):
            for column in range(width):
                face = face_at[row, column]
                if face != NO_FACE:
                    a, b, c = numba.uint32(faces[face, 0]), numba.uint32(faces[face, 1]), numba.uint32(faces[face, 2])
                    of_b, of_c = blend[row, column, 0], blend[row, column, 1]
                    x, y = _between(in_crop, 0, a, b, c, of_b, of_c), _between(in_crop, 1, a, b, c, of_b, of_c)
                    depth = _between(in_crop, 2, a, b, c, of_b, of_c)
                    facing = _between(in_crop, 3, a, b, c, of_b, of_c)
                    light = _between(lights, 0, a, b, c, of_b, of_c)
                    views[view, row, column] = _colour(x, y, depth, facing, light, texture, nearest, wrap)
