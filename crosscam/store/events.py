"""The stream of changes to identities."""

from collections.abc import Iterator
from typing import Any

import msgspec

from crosscam.store.history import PAGE, History, as_fields, stream_entries
from crosscam.store.records import Event

KEPT_EVENTS = 100_000
MOST_TRIMMED = 10 * PAGE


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

    def write(self, transaction: Any, events: list[Event], erased: list[str], expired_before: float | None) -> None:
        oldest = []
        if events and (excess := self._redis.xlen(self._key) - KEPT_EVENTS) >= PAGE:
            oldest += self._redis.xrange(self._key, count=min(excess, MOST_TRIMMED))[-1:]
        if expired_before:
            oldest += self._redis.xrevrange(self._key, max(0, int(1000 * expired_before)), count=1)
        if oldest:
            milliseconds, count = max(_in_order(position.decode()) for position, _ in oldest)
            transaction.xtrim(self._key, minid=f"{milliseconds}-{count + 1}", approximate=False)
            transaction.hset(self._history.key("site"), "events_trimmed", f"{milliseconds}-{count}")
        if erased:
            transaction.xdel(self._key, *erased)
        for event in events:
            transaction.xadd(self._key, as_fields(event))
