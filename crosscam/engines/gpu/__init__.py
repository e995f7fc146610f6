"""Engines for NVIDIA GPUs. Each is made from the graph that the CPU runs, and checked against it."""

from collections.abc import Iterator
from contextlib import contextmanager

from crosscam.errors import ModelError, first_line


@contextmanager
def gpu_errors(subject: object) -> Iterator[None]:
    """Raises GPU failures as ModelError. A service would blame any other error on the message, and set that aside."""
    try:
        yield
    except (RuntimeError, ImportError, OSError) as error:
        raise ModelError(f"{subject} failed on the GPU: {first_line(error)}") from error
