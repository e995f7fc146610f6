"""Features whose packages are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from crosscam.errors import InputError


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wraps the import of a module that needs an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"this needs the package {error.name}: pip install 'crosscam[{name}]'") from None
