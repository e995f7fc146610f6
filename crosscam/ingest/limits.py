"""The limit that all kinds of source share."""

from crosscam.errors import InputError

MAX_CAMERAS = 1000


def check_camera_count(cameras: int, advice: str = "") -> None:
    if cameras > MAX_CAMERAS:
        raise InputError(f"{cameras:,} cameras are over the limit of {MAX_CAMERAS:,}{advice}")
