"""Who looked at whom, and who changed what. Entries are only ever added."""

import msgspec

from crosscam.store.history import History, stream_entries
from crosscam.store.records import Action, AuditEntry  # noqa: F401
from crosscam.store.transaction import Transaction


class AuditLog:
    def __init__(self, history: History) -> None:
        self._redis, self._key = history.redis, history.key("audit")

    def add(self, entry: AuditEntry, transaction: Transaction | None = None) -> None:
        send = transaction.add if transaction else self._redis.execute_command
        send("XADD", self._key, "*", "entry", msgspec.json.encode(entry))

    def before(self, cursor: str | None, count: int) -> list[tuple[str, AuditEntry]]:
        """Newest first, each with its cursor."""
        found = stream_entries(self._redis.xrevrange(self._key, f"({cursor}" if cursor else "+", "-", count))
        return [(position, msgspec.json.decode(fields["entry"], type=AuditEntry)) for position, fields in found]
