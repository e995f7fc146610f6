"""From a device's name to the device."""

from typing import get_args

from crosscam.engines import DeviceName
from crosscam.engines.engine import CPU, Device
from crosscam.errors import InputError


def open_device(name: str) -> Device:
    """Only a GPU imports torch."""
    if name not in get_args(DeviceName):
        raise InputError(f"{name} is not a device; there are {', '.join(get_args(DeviceName))}")
    if name == "cpu":
        return CPU
    from crosscam.engines.gpu.choice import open_gpu

    return open_gpu(name)
