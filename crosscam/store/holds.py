"""Identities that retention and `forget` must leave alone."""

import time
from collections.abc import Iterable

import msgspec

from crosscam.store.history import HistoryPart
from crosscam.store.records import AuditEntry, Changes, Hold
from crosscam.store.transaction import Transaction


class Holds(HistoryPart):
    def all(self) -> dict[int, list[Hold]]:
        return self.on(sorted(map(int, self._redis.hkeys(self._key("holds")))))

    def on(self, identities: Iterable[int | None]) -> dict[int, list[Hold]]:
        """Returns the holds on these identities. Identities without a hold are left out."""
        numbers = list(dict.fromkeys(filter(None, identities)))
        stored = zip(numbers, self._redis.hmget(self._key("holds"), numbers) if numbers else (), strict=True)
        return {number: msgspec.json.decode(data, type=list[Hold]) for number, data in stored if data}

    def write(self, transaction: Transaction, changes: Changes) -> list[AuditEntry]:
        """Writes the holds, and extends each to any identity that a held track moves to. Returns audit entries."""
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
        fields = {identity: msgspec.json.encode(holds) if holds else None for identity, holds in updates.items()}
        transaction.update_fields(self._key("holds"), fields)
        if held or updates:  # Requeue the tracks set aside, because their holds may have changed.
            queue, aside = self._key("expiring", "tracks"), self._key("expiring", "held")
            if times := dict(self._redis.zrange(aside, 0, -1, withscores=True)):
                for erased in changes.erasure.tracks:
                    times.pop(erased.id.encode(), None)
                transaction.set_scores(queue, times, "LT")
                transaction.add("DEL", aside)
        return entries
