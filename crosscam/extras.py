"""Features whose packages are installed only on request."""

import importlib.metadata
import importlib.util
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from crosscam.errors import InputError


def install_command(name: str) -> str:
    """It names the extra's own packages, since Crosscam is on no index and its checkout or wheel may be gone."""
    declared = (each.partition("; ") for each in importlib.metadata.requires("crosscam") or ())
    packages = [package for package, _, condition in declared if condition == f'extra == "{name}"']
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])


def _missing(package: str | None, name: str) -> InputError:
    return InputError(f"this needs the package {package}, from the extra crosscam[{name}]: {install_command(name)}")


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wraps the import of a module that needs an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise _missing(error.name, name) from None


def require(name: str, *packages: str) -> None:
    """For an extra's packages that are first imported after long work."""
    for package in packages:
        if not importlib.util.find_spec(package):
            raise _missing(package, name)
