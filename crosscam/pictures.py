"""Reading picture files, and the few operations on pictures that several stages share."""

import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from crosscam.errors import InputError, first_line

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})
MAX_PICTURE_PIXELS = 64_000_000
CROP_HEIGHT = 256
"""Crops are stored no taller than embedders look at them."""

Polygon = Sequence[Sequence[float]]


def read_picture(path: Path) -> np.ndarray:
    """A picture file as upright BGR pixels."""
    return _upright_pixels(path, path)


def decode_picture(data: bytes, name: str) -> np.ndarray:
    """The same for a file's content, such as an upload. `name` is what an error calls it."""
    return _upright_pixels(io.BytesIO(data), name)


def _upright_pixels(file: Path | io.BytesIO, path: Path | str) -> np.ndarray:
    try:
        with Image.open(file) as image:
            if image.width * image.height > MAX_PICTURE_PIXELS:
                raise InputError(f"{path}: {image.width}x{image.height} is over the limit of 64 megapixels")
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR)
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a picture that can be read") from error
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or first_line(error)}") from error


def encode_jpeg(picture: np.ndarray, longest_side: int, quality: int) -> bytes:
    scale = longest_side / max(picture.shape[:2])
    if scale < 1:
        size = (max(1, round(picture.shape[1] * scale)), max(1, round(picture.shape[0] * scale)))
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_crop(crop: np.ndarray) -> bytes:
    """A person's crop as the JPEG that is embedded and stored."""
    return encode_jpeg(crop, CROP_HEIGHT, quality=95)


def read_crop(path: Path) -> bytes:
    """A crop's file as the JPEG that is embedded and stored. A small, plain JPEG is kept as it is."""
    picture = read_picture(path)
    if max(picture.shape[:2]) <= CROP_HEIGHT and path.stat().st_size <= 100_000:
        original = path.read_bytes()
        with Image.open(io.BytesIO(original)) as image:
            if image.format == "JPEG" and image.mode == "RGB" and "exif" not in image.info:
                return original
    return encode_crop(picture)


def cut(picture: np.ndarray, box: Sequence[float] | np.ndarray) -> np.ndarray:
    """The pixels inside (left, top, right, bottom); never empty."""
    height, width = picture.shape[:2]
    left, top = min(max(int(box[0]), 0), width - 1), min(max(int(box[1]), 0), height - 1)
    return picture[top : max(top + 1, round(box[3])), left : max(left + 1, round(box[2]))]


def blank(picture: np.ndarray, masks: Sequence[Polygon]) -> np.ndarray:
    """Paints polygons black, in place. Their corners are fractions of the width and height."""
    height, width = picture.shape[:2]
    for polygon in masks:
        cv2.fillPoly(picture, [np.rint(np.multiply(polygon, (width, height))).astype(np.int32)], (0, 0, 0))
    return picture
