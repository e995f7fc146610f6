"""Marks the runs that somebody is still sending through Kafka. The stages drop whatever belongs to any other."""

import time

from crosscam.store.history import History

LEASE_SECONDS = 30
RECHECK_SECONDS = 2.0


class RunLeases:
    def __init__(self, history: History) -> None:
        self._history = history
        self._known: dict[str, bool] = {}
        self._checked = time.monotonic()

    def _key(self, run: str) -> str:
        return self._history.key("run", run)

    def begin(self, run: str) -> None:
        self._history.redis.set(self._key(run), 1, ex=LEASE_SECONDS)

    def renew(self, run: str) -> bool:
        """False once it has ended: some of its messages may have been dropped by then."""
        return bool(self._history.redis.expire(self._key(run), LEASE_SECONDS))

    def end(self, run: str) -> None:
        self._known[run] = False
        self._history.redis.delete(self._key(run))

    def active(self, run: str) -> bool:
        if time.monotonic() - self._checked > RECHECK_SECONDS:
            self._known, self._checked = {}, time.monotonic()
        if run not in self._known:
            self._known[run] = bool(self._history.redis.exists(self._key(run)))
        return self._known[run]
