"""Keeps Python's cycle collector from taking a large share of a busy service's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 50_000
"""More than the batches between two commits consist of. Python's default is 700."""


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Makes the whole process look for cycles only when it has gained YOUNG_OBJECTS objects.

    Batches hold no cycles, and are freed at the next commit. With the default they live long enough to count as old,
    which makes the collector go through every object of the process every two seconds or so.
    """
    before = gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
