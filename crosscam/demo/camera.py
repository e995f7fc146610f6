"""Draws a location in perspective, with light and shadows, and the mannequins in it."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import ConvexHull

from crosscam.body.model import mannequin
from crosscam.body.raster import NO_FACE, interpolate, rasterise, vertex_normals
from crosscam.body.skeleton import ANGLE
from crosscam.body.synthetic import walking
from crosscam.demo.clothes import Outfit, bgr
from crosscam.demo.locations import Location

WIDTH, HEIGHT = 768, 432
FOCAL_PIXELS = 820
UP = np.array([0, 1, 0], np.float32)
LOOKS_AT = (0, 1.0, 0)
NEAREST_METRES = 0.5
SUPERSAMPLING = 2
"""Everything is drawn at this many times the size and then shrunk, which smooths the edges."""
SHADOW_MAP_SIDE, SHADOW_MAP_METRES = 1600, 40
GAIT_METRES = 1.4
"""The distance that one gait cycle, of two steps, covers."""


class Walker(NamedTuple):
    outfit: Outfit
    x: float
    z: float
    heading: float
    """Radians from z towards x."""
    walked: float
    """The distance walked in metres, which sets the phase of the gait."""


def _axes(backward: np.ndarray) -> np.ndarray:
    """Returns the right, up and backward unit vectors of an upright viewer, as rows."""
    right = np.cross(UP, backward)
    axes = np.array([right, np.cross(backward, right), backward], np.float32)
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _triangles(location: Location) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the scenery's triangles (faces, 3, 3), anticlockwise from outside, and their normals and colours."""
    parts = []
    for points, colour in location.solids():
        hull = ConvexHull(points)
        corners, normals = points[hull.simplices], hull.equations[:, :3]
        inward = np.vecdot(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), normals) < 0
        corners[inward] = corners[inward, ::-1]
        parts.append((corners, normals, np.tile(bgr(colour), (len(corners), 1))))
    corners, normals, colours = (np.concatenate(each, dtype=np.float32) for each in zip(*parts, strict=True))
    return corners, normals, colours


def _shrunk(fine: np.ndarray) -> np.ndarray:
    return cv2.resize(fine, None, fx=1 / SUPERSAMPLING, fy=1 / SUPERSAMPLING, interpolation=cv2.INTER_AREA)


class VirtualCamera:
    """Renders frames of one location. The scenery is drawn once, as `backdrop`."""

    def __init__(self, location: Location) -> None:
        self._eye = np.array(location.eye, np.float32)
        self._axes, self._sun_axes = _axes(self._eye - LOOKS_AT), _axes(np.array(location.sun))
        self._sun = self._sun_axes[2]
        self._sunlight, self._shade = bgr(location.sunlight) / 255, bgr(location.shade) / 255
        self.backdrop = self._draw_backdrop(location)

    def film(self, walkers: list[Walker]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Returns a BGR frame with the walkers in it, and each walker's box, which may lie outside the frame."""
        picture, bodies = self.backdrop.copy(), [self._posed(walker) for walker in walkers]
        for vertices, _ in bodies:
            self._draw_shadow(picture, vertices)
        outlines = [self._project(vertices) for vertices, _ in bodies]
        for index in sorted(range(len(walkers)), key=lambda index: -outlines[index][:, 2].mean()):
            self._draw_body(picture, walkers[index].outfit, outlines[index], bodies[index][1])
        return picture, list(map(_corners, outlines))

    def _project(self, points: np.ndarray) -> np.ndarray:
        """Returns each point's pixel and -1/depth. Unlike the depth itself, that varies linearly across a face."""
        right, up, backward = ((points - self._eye) @ self._axes.T).T
        scale = -FOCAL_PIXELS / backward
        return np.column_stack([WIDTH / 2 + scale * right, HEIGHT / 2 - scale * up, 1 / backward])

    def _from_sun(self, points: np.ndarray) -> np.ndarray:
        scale = SHADOW_MAP_SIDE / SHADOW_MAP_METRES
        centre = SHADOW_MAP_SIDE / 2
        return (points @ self._sun_axes.T * (scale, -scale, -1) + (centre, centre, 0)).astype(np.float32)

    def _light(self, normals: np.ndarray, sunlit: np.ndarray | float = 1.0) -> np.ndarray:
        direct = (normals @ self._sun).clip(0) * sunlit
        return self._shade * (0.86 + 0.14 * normals[..., 1:2]) + self._sunlight * direct[..., None]

    def _draw_backdrop(self, location: Location) -> np.ndarray:
        corners, normals, colours = _triangles(location)
        points, faces = corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3)
        ahead = np.flatnonzero(((self._eye - corners) @ self._axes[2] > NEAREST_METRES).all(axis=1))
        projected = self._project(points) * (SUPERSAMPLING, SUPERSAMPLING, 1)
        seen = rasterise(projected, faces[ahead], SUPERSAMPLING * HEIGHT, SUPERSAMPLING * WIDTH)

        down, across = (np.indices(seen.face.shape, np.float32) + 0.5) / SUPERSAMPLING
        rays = np.dstack([across - WIDTH / 2, HEIGHT / 2 - down, np.full_like(down, -FOCAL_PIXELS)])
        rays = rays @ self._axes / FOCAL_PIXELS
        to_ground = self._eye[1] / np.maximum(-rays[..., 1], 0.01)
        solid = (seen.face != NO_FACE) & (-1 / seen.depth < to_ground)
        spots = self._eye + rays * np.where(solid, -1 / seen.depth, to_ground)[..., None]
        paint, facing = location.ground(spots[..., 0], spots[..., 2]), np.zeros_like(spots) + UP
        paint[solid], facing[solid] = colours[ahead[seen.face[solid]]], normals[ahead[seen.face[solid]]]

        nearest_the_sun = rasterise(self._from_sun(points), faces, SHADOW_MAP_SIDE, SHADOW_MAP_SIDE).depth
        # The shadow map is sampled a little above each surface, or the surface would shade itself.
        column, row, depth = np.moveaxis(self._from_sun(spots + 0.04 * facing), 2, 0)
        blocker = cv2.remap(nearest_the_sun, column, row, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        sunlit = cv2.GaussianBlur((depth <= blocker).astype(np.float32), (0, 0), 2)
        grain = np.random.default_rng(0).normal(1, 0.012, (HEIGHT, WIDTH, 1))
        return (_shrunk(paint * self._light(facing, sunlit)) * grain).clip(0, 255).astype(np.uint8)

    @staticmethod
    def _posed(walker: Walker) -> tuple[np.ndarray, np.ndarray]:
        """Returns the walker's vertices in the location's frame, and their normals."""
        body, angles = mannequin(), walking(2 * np.pi * walker.walked / GAIT_METRES)
        angles[ANGLE["yaw"]] = walker.heading
        vertices = body.pose(angles, walker.outfit.shape)[0]
        normals = vertex_normals(vertices, body.faces)
        vertices += normals * walker.outfit.thickness
        return vertices + np.array([walker.x, -vertices[:, 1].min(), walker.z], np.float32), normals

    def _draw_shadow(self, picture: np.ndarray, vertices: np.ndarray) -> None:
        flat = self._project(vertices - vertices[:, 1:2] / self._sun[1] * self._sun)
        patch, points = _patch(picture, flat, margin=4)
        if patch.size:
            covered = rasterise(points, mannequin().faces, *patch.shape[:2]).face != NO_FACE
            blocked = cv2.GaussianBlur(covered.astype(np.float32), (7, 7), 1.2)[..., None]
            patch[:] = patch * (1 - blocked * (1 - self._shade / self._light(UP)))

    def _draw_body(self, picture: np.ndarray, outfit: Outfit, outline: np.ndarray, normals: np.ndarray) -> None:
        patch, points = _patch(picture, outline)
        if patch.size:
            faces, fine = mannequin().faces, patch.repeat(SUPERSAMPLING, axis=0).repeat(SUPERSAMPLING, axis=1)
            fragments = rasterise(points * (SUPERSAMPLING, SUPERSAMPLING, 1), faces, *fine.shape[:2])
            # Darker where a surface turns away from the camera, or a body in the shade would look flat.
            rounding = 0.72 + 0.33 * (normals @ self._axes[2]).clip(0)
            covered, light = interpolate(fragments, faces, self._light(normals) * rounding[:, None])
            fine[covered] = (outfit.colours(fragments) * light).clip(0, 255)
            patch[:] = _shrunk(fine)


def _corners(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points[:, :2].min(axis=0), points[:, :2].max(axis=0)])


def _patch(picture: np.ndarray, points: np.ndarray, margin: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Returns the part of a picture that holds the points, and the points relative to that part."""
    left, top, right, bottom = (_corners(points) + np.array([-1, -1, 1, 1]) * margin).astype(int).clip(0)
    return picture[top:bottom, left:right], points - (left, top, 0)
