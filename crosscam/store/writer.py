"""The one writer of a site's history."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from zoneinfo import ZoneInfo

import redis

from crosscam.errors import StoreError
from crosscam.store.backlog import Backlog
from crosscam.store.commit import Commit
from crosscam.store.counts import Counts
from crosscam.store.history import History
from crosscam.store.records import STORE_FORMAT, Changes
from crosscam.store.transaction import Transaction

LEASE_SECONDS = 15


class BusyError(StoreError):
    """Another matcher writes this site's history."""


class ServedError(BusyError):
    """That matcher is a service, so it takes recordings through Kafka."""


class TakenOverError(BusyError):
    """This writer has been fenced off."""

    def __init__(self) -> None:
        super().__init__("another matcher has taken over this site")


class Writer:
    """Its claim is a subscription, which Redis drops the moment that its process dies, and a lease, which runs out
    when the process freezes or is cut off. Another writer may begin as soon as either is gone.

    A writer that lost its claim without noticing is fenced off by the epoch, which every commit checks.
    """

    def __init__(self, history: History, *, service: bool = False) -> None:
        self._history = history
        self._key = history.key
        self._counts = Counts(history)
        self._claim = history.redis.pubsub()
        self._role = "service" if service else "run"
        self.before_closing: list[Callable[[bool], None]] = []
        """Stops background work while the claim still holds. The argument says whether to finish that work first."""
        try:
            self._take_over()
        except BaseException:
            self._claim.close()
            raise
        self._closed = threading.Event()
        self._renewing = threading.Thread(target=self._renew, name="writer lease", daemon=True)
        self._renewing.start()

    def _channel(self, epoch: int) -> str:
        return self._history.channel("writer", epoch)

    def _take_over(self) -> None:
        client = self._history.redis
        with client.pipeline() as transaction:
            transaction.watch(self._key("epoch"))
            epoch = int(transaction.get(self._key("epoch")) or 0)
            holder = client.get(self._key("writer", epoch))
            if holder and client.pubsub_numsub(self._channel(epoch))[0][1]:
                if holder == b"service":
                    raise ServedError("`crosscam matcher` is writing to this store; `crosscam ingest` sends it more")
                raise BusyError("another run is writing to this store; wait for it to end, or use another --store")
            self.epoch = epoch + 1
            self._claim.subscribe(self._channel(self.epoch))
            self._claim.get_message(timeout=10)
            transaction.multi()
            transaction.set(self._key("epoch"), self.epoch)
            transaction.delete(self._key("writer", epoch))
            transaction.set(self._key("writer", self.epoch), self._role, ex=LEASE_SECONDS)
            transaction.hsetnx(self._key("site"), "format", STORE_FORMAT)
            transaction.incr(self._key("commits"))
            try:
                self.commits = transaction.execute()[-1]
            except redis.WatchError:
                raise BusyError("another matcher has just taken this site") from None

    def _renew(self) -> None:
        while not self._closed.wait(LEASE_SECONDS / 10):
            with contextlib.suppress(redis.RedisError):
                self._claim.get_message()  # Subscribes again after Redis has restarted.
                self._history.redis.set(self._key("writer", self.epoch), self._role, ex=LEASE_SECONDS)

    def close(self, *, finish: bool = False) -> None:
        try:
            while self.before_closing:
                self.before_closing.pop()(finish)
        finally:
            self._release()

    def _release(self) -> None:
        self._closed.set()
        self._renewing.join()
        with contextlib.suppress(redis.RedisError):
            self._history.redis.delete(self._key("writer", self.epoch))
        self._claim.close()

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
