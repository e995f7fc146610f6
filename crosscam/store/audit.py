"""The audit log: who viewed whom, and who changed what. Entries are never changed or removed."""

import msgspec

from crosscam.store.history import HistoryPart, stream_entries
from crosscam.store.records import AuditEntry
from crosscam.store.transaction import Transaction


class AuditLog(HistoryPart):
    def add(self, entry: AuditEntry, transaction: Transaction | None = None) -> None:
        send = transaction.add if transaction else self._redis.execute_command
        send("XADD", self._key("audit"), "*", "entry", msgspec.json.encode(entry))

    def before(self, cursor: str | None, count: int) -> list[tuple[str, AuditEntry]]:
        """Returns the entries before a cursor, newest first, each with its own cursor."""
        found = stream_entries(self._redis.xrevrange(self._key("audit"), f"({cursor}" if cursor else "+", "-", count))
        return [(position, msgspec.json.decode(fields["entry"], type=AuditEntry)) for position, fields in found]
