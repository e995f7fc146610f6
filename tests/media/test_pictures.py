"""Picture files as cameras, phones and editors save them."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from crosscam.errors import InputError
from crosscam.media.pictures import BACKDROP, decode_picture, read_crop, read_picture
from tests.support import film

PERSON = film.person("light")
RGB = Image.fromarray(PERSON[..., ::-1])
GREY = np.asarray(RGB.convert("L"))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned(kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return saved(RGB.transpose(stored), kind, exif=exif, quality=95)


def cut_out():
    pixels, shown = np.array(RGB.convert("RGBA")), PERSON.copy()
    pixels[:, :20], shown[:, :20] = (255, 0, 255, 0), BACKDROP
    return saved(Image.fromarray(pixels), "PNG"), shown


FILES = {
    "rotated": (turned("JPEG", 6, Image.Transpose.ROTATE_90), PERSON),
    "mirrored": (turned("WEBP", 2, Image.Transpose.FLIP_LEFT_RIGHT), PERSON),
    "cmyk": (saved(RGB.convert("CMYK"), "JPEG", quality=95), PERSON),
    "palette": (saved(RGB.quantize(), "PNG"), PERSON),
    "animated": (saved(RGB, "GIF", save_all=True, append_images=[RGB.rotate(180)]), PERSON),
    "alpha": cut_out(),
    "16-bit colour": (cv2.imencode(".png", PERSON.astype(np.uint16) * 257)[1].tobytes(), PERSON),
    "16-bit grey": (saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"), GREY[..., None]),
    "16-bit pgm": (saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PPM"), GREY[..., None]),
    "float": (saved(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"), GREY[..., None]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path, name):
    data, shown = FILES[name]
    (path := tmp_path / "picture.jpg").write_bytes(data)
    stored = cv2.imdecode(np.frombuffer(read_crop(path), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    for picture in (read_picture(path), decode_picture(data, name), stored):
        assert picture.shape == PERSON.shape
        assert np.abs(picture.astype(int) - shown).mean() < 5


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8100, 10_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(side):
    data = bytearray(saved(RGB, "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match=r"^upload: .*over the limit of 64 megapixels"):
        decode_picture(bytes(data), "upload")


@given(st.sampled_from(sorted(FILES)), st.integers(0, 400), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_picture_is_read_or_named(name, at, junk, cut_short):
    data = FILES[name][0]
    try:
        assert decode_picture(data[:at] + junk + (b"" if cut_short else data[at + len(junk) :]), "upload").ndim == 3
    except InputError as error:
        assert str(error).startswith("upload: ")
