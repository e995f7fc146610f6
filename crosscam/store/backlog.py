"""The changes to Milvus that the history has committed, and that Milvus may not have yet."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from crosscam.store.history import History, pages
from crosscam.store.records import Changes
from crosscam.store.transaction import Transaction

STAMP_DIGITS = 16

CLEAR = f"""
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
for index = 3, #ARGV do
    local entry = redis.call('HGET', KEYS[2], ARGV[index])
    if entry and tonumber(entry:sub(1, {STAMP_DIGITS})) <= tonumber(ARGV[2]) then
        redis.call('HDEL', KEYS[2], ARGV[index])
    end
end
return 1
"""
MARK = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[2], 'indexed', ARGV[2])
return 1
"""


class Row(Struct, array_like=True, gc=False):
    """A track's embedding, with the fields that searches filter by."""

    id: str
    camera: str
    start: float
    end: float
    serial: int
    vector: bytes


Rows = dict[str, Row | None]
"""By track. None deletes the track's vectors."""


def rows_of(changes: Changes) -> Rows:
    """What a commit asks of Milvus. It copies the records' fields, which the linker goes on changing."""
    rows: Rows = {}
    for name, vector in changes.vectors.items():
        track = changes.tracks[name]
        rows[name] = Row(name, track.camera, track.start, track.end, track.serial, vector)
    for track in changes.erasure.tracks:
        rows.pop(track.id, None)
    return rows | dict.fromkeys(changes.erasure.expired)


class Backlog:
    """A Redis hash with each track's latest row, stamped with the number of the commit that wrote it.

    The methods that take an epoch do nothing, and return False, once another writer has taken over.
    """

    def __init__(self, history: History) -> None:
        self._history, self._redis, self._key = history, history.redis, history.key("unindexed")

    def write(self, transaction: Transaction, changes: Changes, commit: int) -> None:
        transaction.add_all(("HDEL", self._key), (track.id for track in changes.erasure.tracks))
        stamp, encode = b"%0*d" % (STAMP_DIGITS, commit), msgspec.msgpack.encode
        transaction.set_fields(self._key, {track: stamp + encode(row) for track, row in rows_of(changes).items()})

    def __len__(self) -> int:
        return self._redis.hlen(self._key)

    def read(self, up_to_commit: int) -> Iterator[Rows]:
        """In pages. Clearing a page does not disturb the reading."""
        decode = msgspec.msgpack.Decoder(Row | None).decode
        entries = self._redis.hscan_iter(self._key, count=1000)
        for page in pages(entry for entry in entries if int(entry[1][:STAMP_DIGITS]) <= up_to_commit):
            yield {track.decode(): decode(entry[STAMP_DIGITS:]) for track, entry in page}

    def clear(self, tracks: Sequence[str], up_to_commit: int, epoch: int) -> bool:
        """Removes these tracks' rows, except those that a later commit has replaced."""
        return bool(self._redis.eval(CLEAR, 2, self._history.key("epoch"), self._key, epoch, up_to_commit, *tracks))

    def mark_indexed(self, indexed: bool, epoch: int) -> bool:
        """Notes whether the collection and this backlog together hold every track's vector."""
        keys = self._history.key("epoch"), self._history.key("site")
        return bool(self._redis.eval(MARK, 2, *keys, epoch, 1 if indexed else ""))
