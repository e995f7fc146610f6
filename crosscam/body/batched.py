"""Skinning and rendering for many crops at once in torch, so that views are made on the GPU that reads them.

Its output matches that of `views.Figure`. Only the 24 bones of each body are worked out on the CPU.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from crosscam.body import views as rules
from crosscam.body.fit import Fit
from crosscam.body.model import Body
from crosscam.body.projection import CAMERA, SHAPE, magnification
from crosscam.body.views import FIXED_VIEWS, Colouring

PIXELS_AT_ONCE = 8_000_000
"""The most pixels to draw in one pass, which bounds the memory that drawing takes."""
EDGE_TOLERANCE = 2e-5
"""This tolerance prevents cracks along shared edges in single precision."""
DEPTH_OFFSET = 8.0
"""Added to make every depth positive, so that its bits sort correctly as an integer."""
NOTHING = torch.iinfo(torch.int64).max


class Covered(NamedTuple):
    """The pixels of a batch of pictures that show a face."""

    pixels: Tensor
    """Indices into the flattened batch."""
    corners: Tensor
    """(3, pixels): indices into the flattened batch of points."""
    blend: Tensor
    """(2, pixels): the weights of the second and third corners."""

    def interpolate(self, values: Tensor) -> Tensor:
        """Interpolates values at the points (pictures, points) to values at the covered pixels (pixels,)."""
        a, b, c = values.flatten()[self.corners]
        return a + self.blend[0] * (b - a) + self.blend[1] * (c - a)


def rasterise(x: Tensor, y: Tensor, depth: Tensor, faces: Tensor, height: int, width: int) -> Covered:
    """A batched `raster.rasterise`, for coordinates (pictures, points) and faces (3, faces)."""
    count, points = x.shape
    corners = (faces[:, None] + points * torch.arange(count, device=x.device)[:, None]).flatten(1)
    xs, ys, zs = (
        (values.flatten() + shift)[corners] for values, shift in ((x, -0.5), (y, -0.5), (depth, DEPTH_OFFSET))
    )
    (left, columns), (top, rows) = _span(xs, width), _span(ys, height)
    (bx, cx), (by, cy) = xs[1:] - xs[0], ys[1:] - ys[0]
    area = bx * cy - by * cx
    sizes = torch.where(area < 0, columns * rows, 0)
    # The two barycentric weights are linear in the pixel's offset from the corner of the face's bounding box.
    per_column, per_row = torch.stack([cy, -by]) / area, torch.stack([-cx, bx]) / area
    at_corner = per_column * (left - xs[0]) + per_row * (top - ys[0])
    first_pixel = (corners[0] // points * height + top) * width + left

    def blend(face: Tensor, row: Tensor, column: Tensor) -> Tensor:
        return at_corner[:, face].addcmul_(per_column[:, face], column).addcmul_(per_row[:, face], row)

    face = torch.repeat_interleave(sizes)
    within, across = torch.arange(len(face), device=x.device) - (sizes.cumsum(0) - sizes)[face], columns[face]
    row, column = within // across, within % across
    of_b, of_c = blend(face, row.float(), column.float())
    inside = torch.minimum(torch.minimum(of_b, of_c), 1 - of_b - of_c) >= -EDGE_TOLERANCE
    z = zs[0][face].addcmul_(of_b, (zs[1] - zs[0])[face]).addcmul_(of_c, (zs[2] - zs[0])[face])
    # Depth and face are packed into one integer, so that a single minimum finds the nearest face in any order.
    keys = torch.where(inside, z.view(torch.int32).long() << 32 | face, NOTHING)
    nearest = torch.full((count * height * width,), NOTHING, device=x.device)
    nearest.scatter_reduce_(0, first_pixel[face] + row * width + column, keys, "amin")

    pixels = (nearest != NOTHING).nonzero()[:, 0]
    face = nearest[pixels] & 0xFFFFFFFF
    within = pixels - first_pixel[face]
    return Covered(pixels, corners[:, face], blend(face, (within // width).float(), (within % width).float()))


def _span(places: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Returns the first pixel that each face may cover along one axis, and the number of pixels from there."""
    low, high = places.amin(0).ceil().clamp(0, size).long(), (places.amax(0).floor() + 1).clamp(0, size).long()
    return low, high - low


class BatchRenderer:
    """Renders the views of many fitted bodies at once on a torch device. Any number of threads may share one."""

    def __init__(self, body: Body, place: str) -> None:
        self._body, self._place, self._drawing = body, place, threading.Lock()
        self._rest = self._floats(np.concatenate([body.vertices, body.pose_directions], axis=2)).flatten(0, 1)
        self._weights, self._cameras = self._floats(body.weights), self._floats(rules.CAMERAS)
        self._faces = self._tensor(body.faces.T.astype(np.int64))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self._place)

    def _floats(self, values: object) -> Tensor:
        return self._tensor(np.array(values, np.float32))

    def skin(self, rotations: np.ndarray, shapes: np.ndarray) -> Tensor:
        """A batched `Body.skin`. Rotations (bodies, 24, 3, 3) and shapes (bodies, 10) give (bodies, vertices, 3)."""
        count = len(shapes)
        blends = np.hstack([np.ones((count, 1)), shapes, (rotations[:, 1:] - np.eye(3)).reshape(count, -1)])
        rest = (self._floats(blends[:, : self._rest.shape[1]]) @ self._rest.T).unflatten(1, (-1, 1, 3))
        bones = self._floats([self._body.bones(*each)[0] for each in zip(rotations, shapes, strict=True)])
        blended = (self._weights @ bones).unflatten(2, (3, 4))
        return (blended[..., :3] * rest).sum(3) + blended[..., 3]

    def views(
        self,
        fits: Sequence[Fit],
        crops: Sequence[np.ndarray],
        viewpoints: np.ndarray = FIXED_VIEWS,
        size: tuple[int, int] = (256, 128),
        look: Colouring = Colouring.TEXTURED,
    ) -> list[Tensor]:
        """Returns what `Figure.views` would for each crop, as tensors that stay on the device."""
        step = max(1, PIXELS_AT_ONCE // (len(viewpoints) * size[0] * size[1]))
        with self._drawing:
            cameras = self._cameras[self._tensor(viewpoints)]
            parts = (slice(start, start + step) for start in range(0, len(fits), step))
            return [each for part in parts for each in self._draw(fits[part], crops[part], cameras, size, look)]

    def _draw(
        self, fits: Sequence[Fit], crops: Sequence[np.ndarray], cameras: Tensor, size: tuple[int, int], look: Colouring
    ) -> Tensor:
        rotations, to_camera = map(np.array, zip(*map(rules.own_pose, fits), strict=True))
        vertices = self.skin(rotations, np.array([fit.parameters[SHAPE] for fit in fits]))
        normals, (height, width) = self._normals(vertices), size
        centred = vertices - (vertices.amin(1, keepdim=True) + vertices.amax(1, keepdim=True)) / 2
        right, up, towards = torch.einsum("wai,bvi->abwv", cameras, centred).flatten(1, 2)
        zoom = height / rules.VIEW_METRES
        covered = rasterise(width / 2 + zoom * right, height / 2 - zoom * up, -towards, self._faces, height, width)
        light = covered.interpolate(torch.einsum("wi,bvi->bwv", cameras[:, 2], normals))
        colours = 0x010101 * (rules.DARKEST + rules.LIGHT_RANGE * light.clamp(0, 1)).long()
        if look != Colouring.GREY:
            in_crop = self._in_crop(fits, vertices, normals, self._floats(to_camera))
            owner, points = covered.pixels // (len(cameras) * height * width), vertices.shape[1]
            on_bodies = covered._replace(corners=covered.corners % points + owner * points)
            x, y, depth, facing = map(on_bodies.interpolate, in_crop)
            within = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
            x, y = x.clamp(0, 1), y.clamp(0, 1)
            front = self._nearest_own_depth(fits, in_crop, owner, x, y)
            seen = within & (facing > rules.LEAST_FACING) & (depth < front + rules.DEPTH_TOLERANCE)
            coloured = within & (front > -torch.inf) if look == Colouring.WRAPPED else seen
            textures = [rules.crop_texture(crop, height) for crop in crops]
            colours = torch.where(coloured, self._sample(textures, owner, x, y) | seen * (rules.SEEN << 24), colours)
        shape = (len(fits), len(cameras), height, width, 1)
        words = torch.full(shape, 0x010101 * rules.BACKGROUND, dtype=torch.int32, device=self._place)
        words.view(-1)[covered.pixels] = colours.int()
        return words.view(torch.uint8)

    def _normals(self, vertices: Tensor) -> Tensor:
        a, b, c = vertices[:, self._faces].unbind(1)
        crosses = torch.linalg.cross(b - a, c - a).repeat(1, 3, 1)
        return normalize(torch.zeros_like(vertices).index_add_(1, self._faces.flatten(), crosses), dim=2, eps=1e-20)

    def _in_crop(self, fits: Sequence[Fit], vertices: Tensor, normals: Tensor, to_camera: Tensor) -> Tensor:
        """Returns `Figure.in_crop` for each body, as (4, bodies, vertices)."""
        lenses = [(magnification(fit.parameters[CAMERA]), fit.parameters[CAMERA][2:]) for fit in fits]
        stretches = np.array([[(fit.observation.aspect, 1)] for fit in fits])
        scale, shift = self._floats(np.array(lenses) / stretches)[:, :, None].unbind(1)
        in_camera = vertices @ to_camera.mT
        fractions = in_camera[..., :2] * scale + shift + 0.5
        return torch.stack([*fractions.unbind(2), -in_camera[..., 2], (normals * to_camera[:, None, 2]).sum(2)])

    def _nearest_own_depth(self, fits: Sequence[Fit], in_crop: Tensor, owner: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Returns the depth of the nearest surface at these points of the crops, or -inf outside the person's mask."""
        masks = self._tensor(np.array([fit.observation.mask for fit in fits]))
        _, height, width = masks.shape
        covered = rasterise(in_crop[0] * width, in_crop[1] * height, in_crop[2], self._faces, height, width)
        depths = torch.full(masks.shape, torch.inf, device=self._place)
        depths.view(-1)[covered.pixels] = covered.interpolate(in_crop[2])
        row, column = (y * height).long().clamp(max=height - 1), (x * width).long().clamp(max=width - 1)
        return torch.where(masks, depths, -torch.inf)[owner, row, column]

    def _sample(self, textures: Sequence[np.ndarray], owner: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Samples each owner's texture bilinearly. The textures differ in size, so they are laid end to end."""
        words = self._tensor(np.concatenate([each.ravel() for each in textures]).view(np.int32)).long()
        sizes = np.array([each.size for each in textures])
        layouts = np.column_stack([sizes.cumsum() - sizes, [each.shape for each in textures]])
        start, height, width = self._tensor(layouts.T)[:, owner]
        across, down = (256 * (x * (width - 2) + 0.5)).long(), (256 * (y * (height - 2) + 0.5)).long()
        first = start + (down >> 8) * width + (across >> 8)
        upper, lower = (rules.mix(words[at], words[at + 1], across & 255) for at in (first, first + width))
        return rules.mix(upper, lower, down & 255)
