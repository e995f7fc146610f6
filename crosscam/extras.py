"""Features whose packages are installed only on request."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from crosscam.errors import InputError


def _missing(package: str | None, name: str) -> InputError:
    return InputError(f"this needs the package {package}: pip install 'crosscam[{name}]'")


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
