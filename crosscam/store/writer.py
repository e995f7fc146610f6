"""The one writer of a site's history."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from zoneinfo import ZoneInfo

from crosscam.errors import StoreError
from crosscam.store.backlog import Backlog
from crosscam.store.commit import Commit
from crosscam.store.counts import Counts
from crosscam.store.history import History
from crosscam.store.leases import HeldError, Lease
from crosscam.store.records import STORE_FORMAT, Changes
from crosscam.store.transaction import Transaction


class BusyError(StoreError):
    """Another matcher writes this site's history."""


class ServedError(BusyError):
    """A matcher service writes this site's history, and takes recordings through Kafka."""


class TakenOverError(BusyError):
    """This writer has been fenced off."""

    def __init__(self) -> None:
        super().__init__("another matcher has taken over this site")


class Writer:
    """Holds a site's lease "writer", and commits changes to its history. Raises BusyError if another writer has it.

    Each writer raises the site's epoch, and every commit checks it. That fences off one whose lease has run out.
    """

    def __init__(self, history: History, *, service: bool = False) -> None:
        self._history, self._key, self._counts = history, history.key, Counts(history)
        self.before_closing: list[Callable[[bool], None]] = []
        """Callbacks that stop background work while the lease still holds. Their argument says whether to finish it."""
        try:
            self._lease = Lease(history, "writer", "service" if service else "run")
        except HeldError as error:
            if error.role == "service":
                raise ServedError(
                    "`crosscam matcher` is writing to this store; `crosscam ingest` sends it more"
                ) from None
            raise BusyError(
                "another run is writing to this store; wait for it to end, or use another --store"
            ) from None
        try:
            beginning = history.redis.pipeline().hsetnx(self._key("site"), "format", STORE_FORMAT)
            _, self.epoch, self.commits = beginning.incr(self._key("epoch")).incr(self._key("commits")).execute()
        except BaseException:
            self._lease.close()
            raise

    def close(self, *, finish: bool = False) -> None:
        try:
            while self.before_closing:
                self.before_closing.pop()(finish)
        finally:
            self._lease.close()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(finish=kind is None)

    def check(self) -> None:
        """Raises if another writer has taken over. Any thread may call it."""
        if int(self._history.redis.get(self._key("epoch")) or 0) > self.epoch:
            raise TakenOverError

    def set_facts(self, facts: Mapping[str, object]) -> None:
        with self._fenced() as transaction:
            transaction.set_fields(self._key("site"), facts)

    def count_days_in(self, zone: ZoneInfo) -> None:
        if self._history.fact("timezone") != str(zone):
            with self._fenced() as transaction:
                self._counts.recount(transaction, zone)

    def commit(self, model: str, changes: Changes) -> None:
        """Writes all of the changes or none."""
        with self._fenced() as transaction:
            Commit(self._history, transaction, changes).write(model)
            Backlog(self._history).write(transaction, changes, self.commits + 1)
            self._counts.write(transaction, changes)

    @contextlib.contextmanager
    def _fenced(self) -> Iterator[Transaction]:
        """A transaction that is applied at the end of the block, if Redis is still as this writer left it."""
        transaction = Transaction(self._history.redis)
        try:
            yield transaction
            transaction.execute(self._key("commits"), self._key("epoch"), self._check_counters)
        except BaseException:
            self._counts = Counts(self._history)  # Its cache has counted what may not be stored.
            raise
        self.commits += 1

    def _check_counters(self, commits: int, epoch: int) -> None:
        if epoch > self.epoch:
            raise TakenOverError
        if (epoch, commits) != (self.epoch, self.commits):
            raise StoreError("Redis has lost the latest commits")
