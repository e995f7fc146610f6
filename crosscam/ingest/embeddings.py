"""Reads the user's own embeddings: a .npy file with a row for each row of a crops.csv."""

import os
import zlib
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from crosscam.errors import InputError, first_line
from crosscam.models.catalogue import MAX_DIMENSIONS, MIN_DIMENSIONS, supplied_card

CHECKED_AT_ONCE = 1_000_000
READ_AT_ONCE = 8192
"""Both are numbers of values. The second is small because every camera holds that many until its rows are sent."""


class Embeddings:
    """A memory-mapped array of shape (rows, dimensions), and the name of the model that made it."""

    def __init__(self, path: Path, model: str | None = None) -> None:
        """Reads only the file's header. `model` defaults to the name for supplied embeddings of this width."""
        self.path, self._array = path, _open(path)
        self.dimensions: int = self._array.shape[1]
        self.model = model or supplied_card(self.dimensions).name

    def checksums(self, table: Path, lines: Sequence[int]) -> Sequence[int]:
        """Checks that every row is usable, and returns their checksums. `lines` has each row's line in the table."""
        if len(self._array) != len(lines):
            advice = "transpose the array" if self.dimensions == len(lines) else "there must be one for each, in order"
            raise InputError(f"{self.path}: has {len(self._array):,} rows, but {table} has {len(lines):,}; {advice}")
        checksums, step = array("I"), CHECKED_AT_ONCE // self.dimensions
        for first in range(0, len(lines), step):
            with np.errstate(over="ignore"):  # What overflows becomes infinite, and is refused below.
                block = np.ascontiguousarray(self._array[first : first + step], "<f4")
            finite = np.isfinite(block).all(axis=1)
            for row in np.flatnonzero(~(finite & block.any(axis=1))).tolist():
                fault = "is all zeros" if finite[row] else "holds NaN, infinity or a number too large for float32"
                raise InputError(
                    f"{self.path}: the embedding at index {first + row}, for line {lines[first + row]} of {table}, "
                    f"{fault}; take that row out of both files"
                )
            checksums.extend(map(zlib.crc32, block))
        return checksums

    def read(self, indices: Sequence[int]) -> Iterator[bytes]:
        """Yields these rows as float32 bytes of unit length, as a `Crop` carries them."""
        step = READ_AT_ONCE // self.dimensions
        for first in range(0, len(indices), step):
            # Squares of float32 values can overflow or vanish, which they cannot as float64.
            block = self._array[np.asarray(indices[first : first + step])].astype(np.float64)
            block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
            block = block.astype(np.float32)
            yield from map(np.ndarray.tobytes, block)


def _open(path: Path) -> np.ndarray:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long
        raise InputError(f"{path}: no such file")
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")  # It refuses Python objects, so nothing is unpickled.
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except Exception as error:  # NumPy parses the header as Python text, which fails in many ways.
        with path.open("rb") as file:
            if file.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
                raise InputError(f"{path}: not a .npy file; write the embeddings with numpy.save") from None
        raise InputError(f"{path}: cut short, damaged, or not an array of numbers: {first_line(error)}") from error
    if mapped.dtype.kind != "f" or mapped.itemsize > 8:
        raise InputError(f"{path}: holds {mapped.dtype.name}; embeddings are float16, float32 or float64")
    if mapped.ndim != 2 or not MIN_DIMENSIONS <= mapped.shape[1] <= MAX_DIMENSIONS:
        raise InputError(
            f"{path}: has shape {mapped.shape}; embeddings have the shape (rows, dimensions), "
            f"with {MIN_DIMENSIONS} to {MAX_DIMENSIONS:,} dimensions"
        )
    return np.asarray(mapped)  # A plain array is quicker to index than a memmap.
