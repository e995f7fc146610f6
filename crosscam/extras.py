"""Errors that say how to install an optional extra that a feature needs."""

import importlib.metadata
import importlib.util
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from crosscam.errors import InputError


def install_command(name: str) -> str:
    """Returns a pip command for an extra. It lists the packages, because Crosscam itself is on no package index."""
    declared = (each.partition("; ") for each in importlib.metadata.requires("crosscam") or ())
    packages = [package for package, _, condition in declared if condition == f'extra == "{name}"']
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])


def _missing(package: str | None, name: str) -> InputError:
    return InputError(f"this needs the package {package}, from the extra crosscam[{name}]: {install_command(name)}")


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Turns a failed import in the block into an `InputError` that says how to install the extra `name`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise _missing(error.name, name) from None


def require(name: str, *packages: str) -> None:
    """Checks that an extra's packages are installed, where they would first be imported only after long work."""
    for package in packages:
        if not importlib.util.find_spec(package):
            raise _missing(package, name)
