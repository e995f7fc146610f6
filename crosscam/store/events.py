"""The stream of changes to identities."""

from collections.abc import Iterator

import msgspec

from crosscam.store.history import PAGE, History, as_fields, stream_entries
from crosscam.store.records import Event
from crosscam.store.transaction import Transaction

KEPT_EVENTS = 100_000
MOST_TRIMMED = 10 * PAGE

NTH_POSITION = """
local entries = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', ARGV[1])
return entries[#entries][1]
"""


def _in_order(position: str) -> tuple[int, int]:
    milliseconds, _, count = position.partition("-")
    return int(milliseconds), int(count or 0)


class EventStream:
    """Redis does not say how far it has trimmed a stream, so the writer trims, and notes the last id that went."""

    def __init__(self, history: History) -> None:
        self._history, self._redis, self._key = history, history.redis, history.key("events")

    def latest(self) -> str:
        newest = self._redis.xrevrange(self._key, count=1)
        return max([*(each.decode() for each, _ in newest), self._trimmed()], key=_in_order)

    def after(self, position: str, count: int, wait: float = 0) -> list[tuple[str, Event]]:
        # To Redis, a wait of zero is for ever.
        streams = self._redis.xread({self._key: position}, count, round(1000 * wait) or None)
        found = stream_entries(streams[0][1] if streams else [])
        return [(each, msgspec.convert(fields, Event, strict=False)) for each, fields in found]

    def all(self) -> Iterator[tuple[str, Event]]:
        position = "0"
        while page := self.after(position, PAGE):
            yield from page
            position = page[-1][0]

    def lost_after(self, position: str) -> bool:
        return _in_order(position) < _in_order(self._trimmed())

    def _trimmed(self) -> str:
        return self._history.fact("events_trimmed") or "0-0"

    def write(
        self, transaction: Transaction, events: list[Event], erased: list[str], expired_before: float | None
    ) -> None:
        oldest = []
        if events and (excess := self._redis.xlen(self._key) - KEPT_EVENTS) >= PAGE:
            oldest.append(self._redis.eval(NTH_POSITION, 1, self._key, min(excess, max(MOST_TRIMMED, len(events)))))
        if expired_before:
            latest = self._redis.xrevrange(self._key, max(0, int(1000 * expired_before)), count=1)
            oldest += [position for position, _ in latest]
        if oldest:
            milliseconds, count = max(_in_order(position.decode()) for position in oldest)
            transaction.add("XTRIM", self._key, "MINID", f"{milliseconds}-{count + 1}")
            transaction.add("HSET", self._history.key("site"), "events_trimmed", f"{milliseconds}-{count}")
        transaction.add_all(("XDEL", self._key), erased)
        for event in events:
            transaction.add("XADD", self._key, "*", *as_fields(event))
