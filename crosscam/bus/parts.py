"""Cuts a message that is too large for one Kafka record into parts, and joins them again."""

import struct
import uuid
from dataclasses import dataclass, field

from crosscam.errors import InputError

PART_BYTES = 900_000
"""The largest part. It is under the megabyte that brokers and clients allow by default."""
MOST_PARTS = 128
ABANDONED_SECONDS = 600.0
LABEL = struct.Struct("<16sHH")
"""The message, the part's index, and the number of parts."""


def split(data: bytes, size: int = PART_BYTES) -> list[tuple[bytes | None, bytes]]:
    """Cuts a message into parts, each with its label. A message that fits is one part with no label."""
    if len(data) <= size:
        return [(None, data)]
    starts, message = range(0, len(data), size), uuid.uuid4().bytes
    if len(starts) > MOST_PARTS:
        raise InputError(f"a message of {len(data):,} bytes is over the limit of {MOST_PARTS * size:,} for Kafka")
    return [(LABEL.pack(message, index, len(starts)), data[at : at + size]) for index, at in enumerate(starts)]


@dataclass
class _Begun:
    offset: int
    time: float
    parts: list[bytes] = field(default_factory=list)


class Joiner:
    """Joins the parts in one partition, where those of several producers' messages may be mixed."""

    def __init__(self) -> None:
        self._begun: dict[bytes, _Begun] = {}

    def add(self, offset: int, time: float, label: bytes | None, part: bytes) -> tuple[int, bytes] | None:
        """The message that this record completes, with the offset of its first part."""
        # A producer that died between two parts must not hold the partition's offset back for ever.
        if self._begun:
            self._begun = {name: each for name, each in self._begun.items() if time - each.time < ABANDONED_SECONDS}
        if label is None:
            return offset, part
        message, index, count = LABEL.unpack(label) if len(label) == LABEL.size else (b"", 0, 0)
        if not index < count <= MOST_PARTS:
            raise InputError("a part of a message has a damaged label")
        if index == 0:
            self._begun.setdefault(message, _Begun(offset, time))
        begun = self._begun.get(message)
        if begun is None or index != len(begun.parts):
            return None  # Delivered twice, or the rest of a message from before the committed offset.
        begun.parts.append(part)
        if len(begun.parts) < count:
            return None
        del self._begun[message]
        return begun.offset, b"".join(begun.parts)

    @property
    def offsets(self) -> list[int]:
        """Where the unfinished messages begin."""
        return [each.offset for each in self._begun.values()]
