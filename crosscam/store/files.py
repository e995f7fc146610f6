"""One file for each closed track, with its crops exactly as they were embedded, and its trajectory."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from crosscam.errors import StoreError
from crosscam.messages import Segment
from crosscam.store.durability import sync_all, write_durably

FILE_FORMAT = 1


class DamagedError(StoreError):
    """A track's file is missing or cannot be decoded, so trying again will not help."""


def encode_track(segments: list[Segment]) -> bytes:
    return bytes([FILE_FORMAT]) + msgspec.msgpack.encode(segments)


def decode_track(data: bytes) -> list[Segment]:
    return msgspec.msgpack.decode(memoryview(data)[1:], type=list[Segment])


def _name(track: str) -> str:
    return f"{track[:2]}/{track}"


class TrackFiles:
    """Keeps tracks and models as files in the store's folders `tracks` and `models`."""

    def __init__(self, store: Path) -> None:
        self._folder, self._models = store / "tracks", store / "models"

    def _path(self, track: str) -> Path:
        return self._folder / _name(track)

    def write(self, tracks: Mapping[str, list[Segment]]) -> None:
        """Writes the tracks durably. A half-written file is harmless, because the history names it only afterwards."""
        write_durably(self._folder, {_name(track): encode_track(segments) for track, segments in tracks.items()})

    def delete(self, tracks: Sequence[str]) -> None:
        for track in tracks:
            self._path(track).unlink(missing_ok=True)
        sync_all([folder for name in {track[:2] for track in tracks} if (folder := self._folder / name).exists()])

    def read(self, track: str) -> list[Segment]:
        try:
            return decode_track(self._path(track).read_bytes())
        except (FileNotFoundError, msgspec.DecodeError) as error:
            raise DamagedError(f"{self._path(track)} is missing or damaged") from error

    def write_model(self, model: str, files: Mapping[str, bytes]) -> None:
        write_durably(self._models, {f"{model}/{name}": content for name, content in files.items()})

    def local_model(self, model: str, names: Sequence[str], cache: Path) -> Path:
        """Returns a folder on this machine that holds the model's files."""
        return self._models / model
