"""Short films for the real models, made from the sample picture that is installed with Ultralytics."""

import importlib.util
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

WIDTH, HEIGHT, FPS = 320, 192, 10
PASS_SECONDS = 3
BOXES = {"light": (45, 395, 250, 905), "dark": (218, 400, 348, 865)}
QUALITY = {
    "libx264": {"crf": "18", "preset": "veryfast"},
    "libx265": {"crf": "18", "preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"b": "1M", "deadline": "realtime", "cpu-used": "8"},
}


def person(name):
    package = Path(importlib.util.find_spec("ultralytics").origin).parent
    left, top, right, bottom = BOXES[name]
    crop = cv2.imread(str(package / "assets" / "bus.jpg"))[top:bottom, left:right]
    return cv2.resize(crop, (150 * crop.shape[1] // crop.shape[0], 150), interpolation=cv2.INTER_AREA)


def frames(passes, seconds):
    """`passes` holds (name, second at which they enter). Each walks from left to right."""
    people = {name: person(name) for name, _ in passes}
    for number in range(round(seconds * FPS)):
        picture = np.full((HEIGHT, WIDTH, 3), 150, np.uint8)
        for name, enters in passes:
            share = (number / FPS - enters) / PASS_SECONDS
            if 0 <= share < 1:
                left = 10 + round(share * 230)
                picture[20:170, left : left + people[name].shape[1]] = people[name]
        yield picture


def write_video(path, pictures, codec="libx264", *, pixels="yuv420p", times=None, rate=FPS, adjust=None, **options):
    """`times` are the pictures' seconds, `adjust` gets the stream first, and `options` are FFmpeg's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, {"g": "10", **QUALITY.get(codec, {"b": "3M"}), **options})
        stream.pix_fmt = pixels
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")
            frame.pts, frame.time_base = round(times[number] * rate) if times else number, 1 / Fraction(rate)
            if number == 0:
                stream.height, stream.width = picture.shape[:2]
                if adjust:
                    adjust(stream)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def command(*words):
    return [sys.executable, "-m", "crosscam", *map(str, words)]


def cli(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, check=False, **options)


def journeys(store):
    """Each identity's cameras and whole start seconds, in order."""
    return sorted(
        [(each.camera, round(each.start)) for each in store.history(identity.identity)]
        for identity in store.identities()
    )
