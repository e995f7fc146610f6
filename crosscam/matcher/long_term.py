"""The long-term gallery: every track's embedding in Milvus, behind a thread so that linking never waits for it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from crosscam.errors import StoreError
from crosscam.matcher.indexing import IndexSync
from crosscam.store.backlog import Rows, rows_of
from crosscam.store.records import Changes
from crosscam.store.site_store import SiteStore, store_errors
from crosscam.store.writer import BusyError, Writer

if TYPE_CHECKING:
    from crosscam.runtime.embedder import Embedder

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MOST_WAITING_ROWS = 10_000
"""With more rows queued than this, recordings wait. Live cameras go on, and their rows are read from Redis later."""
MOST_WAITING_READS = 256
"""With more reads queued than this, a live site's new searches fail at once."""
RETRY_SECONDS = 2.0
LIVE_CLOSING_SECONDS = 10.0
SWEEP_SECONDS = 300.0
"""How often it looks for what a replaced writer has written late."""


@dataclass(eq=False)
class _Write:
    commit: int
    rows: Rows | None
    """The rows to write, or None if they are to be read from the backlog in Redis."""
    reads = False


@dataclass(eq=False)
class _Call:
    work: Callable[[], Any]
    reads: bool
    """Whether the call only reads. A read waits for any rebuild to end, and is not retried after a failure."""
    future: Future[Any] = field(default_factory=Future)


class LongTermGallery:
    """Indexes committed embeddings and answers searches on one background thread, in order of submission.

    During a rebuild, writes overtake the reads, which wait for its end. When Milvus fails, a live gallery keeps trying,
    and any other raises the StoreError from its next call. Either way the backlog is safe in Redis.

    It is closed with its writer. All methods are for the matcher's thread.
    """

    def __init__(self, store: SiteStore, writer: Writer, model: str, *, live: bool = False) -> None:
        self._store, self._writer, self._model, self._live = store, writer, model, live
        self._index = IndexSync(store, writer, model)
        self._jobs = deque[_Write | _Call]([_Write(writer.commits, None)] if len(self._index.backlog) else [])
        self._current: _Write | _Call | None = None
        self._changed = threading.Condition()
        # The thread starts on first use, because most corrections need no Milvus.
        self._thread = threading.Thread(target=self._run, name="long-term gallery", daemon=True)
        self._inspected = self._closed = False
        self._next_sweep = 0.0
        self._outage: StoreError | None = None
        self._failure: BaseException | None = None
        writer.before_closing.append(self.close)

    def start(self, embedder: Callable[[], "Embedder"]) -> None:
        """Starts on the backlog that earlier matchers left. `embedder` gives the model for rebuilding lost vectors."""
        with self._changed:
            self._index.embedder, self._inspected, self._next_sweep = embedder, False, 0.0
            self._wake()

    def add(self, changes: Changes, *, wait: bool = True) -> None:
        """Queues the vectors of the changes that the writer has just committed. `wait` allows backpressure."""
        rows = rows_of(changes)
        with self._changed:
            if rows:
                if wait:
                    self._changed.wait_for(lambda: self._waiting_rows() < MOST_WAITING_ROWS or self._error())
                self._queue(rows if self._waiting_rows() < MOST_WAITING_ROWS else None)
            if self._failure:
                raise self._failure

    def search(
        self, queries: np.ndarray, limit: int, up_to_serial: int, without: Collection[str] = ()
    ) -> Future[list[list[str]]]:
        """Finds the ids of the nearest tracks for each of the (n, d) queries, best first, with ties in id order.

        It sees what was committed before this call. After a restart or a rebuild it sees later commits too, so name in
        `without` the tracks up to that serial whose embeddings may yet change. Hits may have been erased since.
        """
        queries, left_out = np.array(queries, np.float32), sorted(without)
        return self._read(lambda: self._store.vectors.nearest(self._model, queries, limit, up_to_serial, left_out))

    def vectors(self, tracks: Sequence[str]) -> Future[dict[str, np.ndarray]]:
        """Fetches the embeddings of these tracks, and leaves out those that have none."""
        wanted = list(tracks)
        return self._read(lambda: self._store.vectors.get(self._model, wanted))

    def indexed(self) -> Future[None]:
        """Returns a future that completes when Milvus has everything committed so far, and any rebuild has ended."""
        return self._call(_Call(lambda: None, reads=True))

    def afterwards(self, work: Callable[[], None]) -> Future[None]:
        """Runs a deletion or a compaction after the writes that are queued, so that none of those can undo it."""
        return self._call(_Call(work, reads=False))

    def drain(self, seconds: float | None = None) -> None:
        """Waits for the queued writes, though not for a rebuild. Raises the StoreError of an outage."""
        with self._changed:
            if self._jobs:
                self._wake()
            self._changed.wait_for(lambda: self._error() or all(job.reads for job in self._unfinished()), seconds)
            if error := self._error():
                raise error

    def close(self, finish: bool = True) -> None:
        """Stops the thread. With `finish` it first completes the queued work, though a live site waits only briefly."""
        if self.close in self._writer.before_closing:
            self._writer.before_closing.remove(self.close)
        if self._closed or not self._thread.ident:
            return
        try:
            if finish and self._live:
                self.drain(LIVE_CLOSING_SECONDS)
            elif finish:
                self.indexed().result()
        except StoreError:
            if not self._live:
                raise
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify_all()
            self._thread.join(RETRY_SECONDS if self._outage else LIVE_CLOSING_SECONDS)

    def _error(self) -> BaseException | None:
        return self._failure or self._outage

    def _unfinished(self) -> list[_Write | _Call]:
        return [self._current, *self._jobs] if self._current else list(self._jobs)

    def _waiting_rows(self) -> int:
        return sum(len(job.rows or ()) for job in self._unfinished() if isinstance(job, _Write))

    def _queue(self, rows: Rows | None) -> None:
        """Queues a write. Consecutive writes are merged, so that a slow Milvus gets fewer and larger requests."""
        last = self._jobs[-1] if self._jobs else None
        if isinstance(last, _Write) and (last.rows is None) == (rows is None):
            last.commit = self._writer.commits
            if last.rows and rows:
                last.rows.update(rows)
        else:
            self._jobs.append(_Write(self._writer.commits, rows))
        self._wake()

    def _read(self, work: Callable[[], Result]) -> Future[Result]:
        call = _Call(work, reads=True)
        with self._changed:
            if self._live and sum(job.reads for job in self._jobs) >= MOST_WAITING_READS:
                call.future.set_exception(StoreError("Milvus is too far behind to take another search"))
                return call.future
            return self._call(call)

    def _call(self, call: _Call) -> Future[Any]:
        with self._changed:
            if self._failure or self._closed:
                raise self._failure or StoreError("the long-term gallery is closed")
            self._jobs.append(call)
            self._wake()
        return call.future

    def _wake(self) -> None:
        if not self._thread.ident:
            self._thread.start()
        self._changed.notify_all()

    def _run(self) -> None:
        try:
            with store_errors():
                while not self._closed:
                    self._step_or_pause()
        except BaseException as error:
            self._failure = error
        with self._changed:
            for job in self._unfinished():
                if isinstance(job, _Call) and not job.future.done():
                    job.future.set_exception(self._failure or StoreError("the long-term gallery is closed"))
            self._changed.notify_all()

    def _step_or_pause(self) -> None:
        try:
            self._step()
        except StoreError as error:
            if not self._live or isinstance(error, BusyError):
                raise
            if not self._outage:
                log.warning("%s; linking goes on, and the vectors wait in Redis", error)
            with self._changed:
                if isinstance(self._current, _Call) and self._current.reads:
                    self._current.future.set_exception(error)
                    self._current = None
                self._outage, self._inspected = error, False
                self._changed.notify_all()
                if not self._changed.wait_for(lambda: self._closed, RETRY_SECONDS):
                    self._store.revive()

    def _step(self) -> None:
        if not self._inspected:
            self._inspected = True
            self._index.inspect()
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_SECONDS
            self._index.sweep()
        with self._changed:
            rebuilding = self._index.rebuilding
            job = self._current or next((each for each in self._jobs if not (rebuilding and each.reads)), None)
            if job and not self._current:
                self._jobs.remove(job)
                self._current = job
        if job:
            self._carry_out(job)
        if rebuilding:
            self._index.rebuild_some()
        with self._changed:
            if self._outage:
                log.info("Milvus answers again")
            self._outage = None
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._jobs or self._closed or self._index.rebuilding or not self._inspected, SWEEP_SECONDS
            )

    def _carry_out(self, job: _Write | _Call) -> None:
        if isinstance(job, _Call):
            if job.future.running() or job.future.set_running_or_notify_cancel():
                job.future.set_result(job.work())
        else:
            for rows in self._index.backlog.read(job.commit) if job.rows is None else [job.rows]:
                self._index.write(rows, job.commit)
        with self._changed:
            self._current = None


def rebuild_vectors(store: SiteStore, writer: Writer, embedder: Callable[[], "Embedder"]) -> None:
    """Returns when the collection of the store's model is complete again, if it was lost, damaged or marked so."""
    gallery = LongTermGallery(store, writer, store.history.fact("model") or "")
    gallery.start(embedder)
    gallery.close()
