"""Identities that retention and `forget` must leave alone."""

import time
from collections.abc import Iterable

import msgspec

from crosscam.store.history import History
from crosscam.store.records import AuditEntry, Changes, Hold
from crosscam.store.transaction import Transaction


class Holds:
    def __init__(self, history: History) -> None:
        self._redis, self._key = history.redis, history.key

    def all(self) -> dict[int, list[Hold]]:
        return self.on(sorted(map(int, self._redis.hkeys(self._key("holds")))))

    def on(self, identities: Iterable[int | None]) -> dict[int, list[Hold]]:
        """Only those that are held."""
        numbers = list(dict.fromkeys(filter(None, identities)))
        stored = zip(numbers, self._redis.hmget(self._key("holds"), numbers) if numbers else (), strict=True)
        return {number: msgspec.json.decode(data, type=list[Hold]) for number, data in stored if data}

    def write(self, transaction: Transaction, changes: Changes) -> list[AuditEntry]:
        """A hold spreads to wherever a held track goes, whoever moves it. Returns the entries that say so."""
        held, updates, entries = self.on(changes.stored_identities.values()), dict(changes.holds), []
        for track, origin in changes.stored_identities.items():
            destination = changes.tracks[track].identity
            if origin not in held or destination in (None, origin):
                continue
            assert origin and destination
            own = updates.get(destination) or self.on([destination]).get(destination, [])
            if inherited := [hold for hold in held[origin] if hold not in own]:
                updates[destination] = own + inherited
                detail = f"follows tracks from identity {origin}"
                entries.append(AuditEntry(time.time(), "crosscam", "matcher", "hold", (destination,), detail))
        updates |= {identity: [] for identity in held.keys() & changes.successors}
        for identity, holds in updates.items():
            if holds:
                transaction.add("HSET", self._key("holds"), identity, msgspec.json.encode(holds))
            else:
                transaction.add("HDEL", self._key("holds"), identity)
        if held or updates:  # Retention looks again at what it had set aside.
            queue, aside = self._key("expiring", "tracks"), self._key("expiring", "held")
            if times := dict(self._redis.zrange(aside, 0, -1, withscores=True)):
                for erased in changes.erasure.tracks:
                    times.pop(erased.id.encode(), None)
                transaction.set_scores(queue, times, "LT")
                transaction.add("DEL", aside)
        return entries
