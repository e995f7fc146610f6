"""One file for each closed track, with its crops exactly as they were embedded, and its box trail."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from crosscam.errors import StoreError
from crosscam.messages import Segment
from crosscam.store.records import STORE_FORMAT


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def encode_track(segments: list[Segment]) -> bytes:
    return bytes([STORE_FORMAT]) + msgspec.msgpack.encode(segments)


def decode_track(data: bytes) -> list[Segment]:
    return msgspec.msgpack.decode(memoryview(data)[1:], type=list[Segment])


class TrackFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, track: str) -> Path:
        return self._folder / track[:2] / track

    def write(self, tracks: Mapping[str, list[Segment]]) -> None:
        """On disk when this returns. A half-written file is harmless: the history names it only afterwards."""
        paths = [self._path(track) for track in tracks]
        folders = {path.parent for path in paths}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for path, segments in zip(paths, tracks.values(), strict=True):
            path.write_bytes(encode_track(segments))
        for path in (*paths, *folders, *{folder.parent for folder in folders}):
            sync(path)

    def delete(self, tracks: Sequence[str]) -> None:
        for track in tracks:
            self._path(track).unlink(missing_ok=True)

    def read(self, track: str) -> list[Segment]:
        try:
            return decode_track(self._path(track).read_bytes())
        except (OSError, msgspec.DecodeError) as error:
            raise StoreError(f"{self._path(track)} is missing or damaged") from error
