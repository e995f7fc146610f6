"""The recent tracks, both as objects and as columns to compute on."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from crosscam.matcher.appearance import Appearance
from crosscam.store.records import TrackRecord

NOBODY = -1
"""In the identity column, for a track that has none."""

COLUMNS = np.dtype(
    [
        *((name, np.int64) for name in ("serial", "identity", "camera", "timeline", "view")),
        *((name, np.float64) for name in ("start", "end", "held_until")),
        *((name, np.float32) for name in ("weight", "commonness")),
        *((name, np.float32, 5) for name in ("entry", "exit")),
        *((name, np.bool_) for name in ("settled", "recalled")),
    ]
)


class Track(Struct, omit_defaults=True):
    """A track with the matcher's own notes on it."""

    record: TrackRecord
    touched: int
    """The latest serial when it closed or was recalled. Tracks settle and are forgotten in this order."""
    held_until: float
    origin: str = ""
    """While it is open, the tracker's id. That differs from the record's after a cut."""
    vector: np.ndarray | None = None
    halves: np.ndarray | None = None
    """The mean of its earlier and of its later crops: two views known to be of one person."""
    entry: tuple[float, ...] | None = None
    """Centre x and y, height, and velocity x and y, as it began."""
    exit: tuple[float, ...] | None = None
    fresh: bool = False
    """It has a crop and no identity, and has grown since it was last compared."""
    settled: bool = False
    """Its identity is final, but for an operator's correction."""
    recalled: bool = False
    bias: np.ndarray | None = None
    """Its camera's bias when it settled, so that daylight tracks are not corrected for the night."""
    commonness: float = 0.0
    searched_with: float = 0.0
    """The weight that its identity had when it was last looked for in Milvus."""
    apart: set[int] = set()
    """Identities that it was seen together with, in tracks no longer in memory."""


class Memory:
    def __init__(self, dimensions: int, appearance: Appearance) -> None:
        self.appearance = appearance
        self.tracks: list[Track] = []
        self.members: dict[int, set[str]] = defaultdict(set)
        self.cameras: dict[str, int] = {}
        self._slots: dict[str, int] = {}
        self._table: np.ndarray = np.zeros(64, COLUMNS)
        self._looks: np.ndarray = np.zeros((64, dimensions), np.float32)

    def __len__(self) -> int:
        return len(self.tracks)

    def get(self, track_id: str) -> Track | None:
        return self.tracks[self._slots[track_id]] if track_id in self._slots else None

    def slot(self, track: Track) -> int:
        return self._slots[track.record.id]

    @property
    def table(self) -> np.ndarray:
        return self._table[: len(self)]

    @property
    def looks(self) -> np.ndarray:
        """Each track's vector, corrected for the site. Zero for a track with no crop."""
        return self._looks[: len(self)]

    def put(self, track: Track, *, new_look: bool = False) -> None:
        """Adds a track, or brings its columns up to date."""
        record = track.record
        if record.id in self._slots:
            self._leave_identity(record.id)
        else:
            if len(self) == len(self._table):
                self._table, self._looks = np.tile(self._table, 2), np.tile(self._looks, (2, 1))
            self._slots[record.id] = len(self)
            self.tracks.append(track)
            new_look = True
        slot, unknown = self._slots[record.id], (np.nan,) * 5
        self._table[slot] = (
            *(record.serial, record.identity or NOBODY, self.cameras.setdefault(record.camera, len(self.cameras))),
            *(hash(record.timeline), hash(record.view), record.start, record.end, track.held_until),
            *(record.weight, track.commonness, track.entry or unknown, track.exit or unknown),
            *(track.settled, track.recalled),
        )
        if record.identity:
            self.members[record.identity].add(record.id)
        if new_look:
            self._looks[slot] = self.appearance.looks(self.centred(track))

    def remove(self, track: Track) -> None:
        self._leave_identity(track.record.id)
        slot, last = self._slots.pop(track.record.id), self.tracks.pop()
        if last is not track:
            self.tracks[slot], self._slots[last.record.id] = last, slot
            self._table[slot], self._looks[slot] = self._table[len(self)], self._looks[len(self)]

    def centred(self, track: Track) -> np.ndarray:
        if track.vector is None:
            return np.zeros(self._looks.shape[1], np.float32)
        return track.vector - (self.appearance.bias(track.record.camera) if track.bias is None else track.bias)

    def refresh_looks(self) -> None:
        if self.tracks:
            self.looks[:] = self.appearance.looks(np.array([self.centred(track) for track in self.tracks]))

    def _leave_identity(self, track_id: str) -> None:
        identity = int(self._table["identity"][self._slots[track_id]])
        if identity != NOBODY:
            self.members[identity].discard(track_id)
            if not self.members[identity]:
                del self.members[identity]
