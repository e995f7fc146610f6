"""The stream of changes to identities."""

from collections.abc import Iterator

import msgspec

from crosscam.store.history import PAGE, HistoryPart, as_fields, stream_entries
from crosscam.store.records import Event
from crosscam.store.transaction import Transaction

KEY = "events"
KEPT_EVENTS = 100_000
MOST_TRIMMED = 10 * PAGE

NTH_POSITION = """
local entries = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', ARGV[1])
return entries[#entries][1]
"""


def _sort_key(position: str) -> tuple[int, int]:
    milliseconds, _, count = position.partition("-")
    return int(milliseconds), int(count or 0)


class EventStream(HistoryPart):
    """Reads and writes the events. Redis does not say how far a stream was trimmed, so `write` records that itself."""

    def latest(self) -> str:
        newest = self._redis.xrevrange(self._key(KEY), count=1)
        return max([*(each.decode() for each, _ in newest), self._trimmed()], key=_sort_key)

    def after(self, position: str, count: int, wait: float = 0) -> list[tuple[str, Event]]:
        """Returns the events after a position, each with its own position. Waits up to `wait` seconds for one."""
        # Redis takes a wait of zero to mean for ever, so it is sent as None.
        streams = self._redis.xread({self._key(KEY): position}, count, round(1000 * wait) or None)
        found = stream_entries(streams[0][1] if streams else [])
        return [(each, msgspec.convert(fields, Event, strict=False)) for each, fields in found]

    def all(self, position: str = "0") -> Iterator[tuple[str, Event]]:
        """Yields every event after a position, each with its own position."""
        while page := self.after(position, PAGE):
            yield from page
            position = page[-1][0]

    def lost_after(self, position: str) -> bool:
        """Whether a reader at this position has missed events that were trimmed."""
        return _sort_key(position) < _sort_key(self._trimmed())

    def _trimmed(self) -> str:
        return self._history.fact("events_trimmed") or "0-0"

    def write(
        self, transaction: Transaction, events: list[Event], erased: list[str], expired_before: float | None
    ) -> None:
        """Appends events, deletes the `erased` positions, and trims those that are too many or have expired."""
        oldest = []
        if events and (excess := self._redis.xlen(self._key(KEY)) - KEPT_EVENTS) >= PAGE:
            trimmed = min(excess, max(MOST_TRIMMED, len(events)))
            oldest.append(self._redis.eval(NTH_POSITION, 1, self._key(KEY), trimmed))
        if expired_before:
            latest = self._redis.xrevrange(self._key(KEY), max(0, int(1000 * expired_before)), count=1)
            oldest += [position for position, _ in latest]
        if oldest:
            milliseconds, count = max(_sort_key(position.decode()) for position in oldest)
            transaction.add("XTRIM", self._key(KEY), "MINID", f"{milliseconds}-{count + 1}")
            transaction.add("HSET", self._key("site"), "events_trimmed", f"{milliseconds}-{count}")
        transaction.add_all(("XDEL", self._key(KEY)), erased)
        for event in events:
            transaction.add("XADD", self._key(KEY), "*", *as_fields(event))
