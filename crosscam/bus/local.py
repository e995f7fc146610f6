"""The in-process bus: bounded queues between threads, which all stop when one fails."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

POLL_SECONDS = 0.1


class _StoppedError(Exception):
    pass


class LocalBus:
    def __init__(self) -> None:
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._failure: BaseException | None = None

    def start(self, name: str, work: Callable[[], None], *outputs: "Topic") -> None:
        """Runs a stage in a thread. Its outputs end when it returns."""

        def guarded() -> None:
            try:
                work()
                for output in outputs:
                    output.end()
            except _StoppedError:
                pass
            except BaseException as error:
                self._failure = self._failure or error
                self._stop.set()

        self._threads.append(threading.Thread(target=guarded, name=name, daemon=True))
        self._threads[-1].start()

    def check(self) -> None:
        if self._stop.is_set():
            raise _StoppedError

    def __enter__(self) -> "LocalBus":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        if self._failure and kind in (None, _StoppedError):
            raise self._failure


class Topic(Generic[Item]):
    """A queue with one reader. When it is full, its writers wait, so nothing is dropped."""

    def __init__(self, bus: LocalBus, size: int, writers: int = 1) -> None:
        self._bus, self._writers = bus, writers
        self._queue: queue.Queue[Item | None] = queue.Queue(size)

    def put(self, item: Item | None) -> None:
        while True:
            self._bus.check()
            try:
                return self._queue.put(item, timeout=POLL_SECONDS)
            except queue.Full:
                continue

    def offer(self, item: Item) -> bool:
        """Never waits. False if there was no room."""
        try:
            self._queue.put_nowait(item)
        except queue.Full:
            return False
        return True

    @property
    def depth(self) -> int:
        return self._queue.qsize()

    def end(self) -> None:
        self.put(None)

    def read(self, most: int = 1) -> Iterator[list[Item]]:
        """What has arrived, until every writer has ended. A list is empty when nothing came for a moment."""
        while self._writers:
            self._bus.check()
            items: list[Item] = []
            try:
                while self._writers and len(items) < most:
                    item = self._queue.get(block=not items, timeout=POLL_SECONDS)
                    if item is None:
                        self._writers -= 1
                    else:
                        items.append(item)
            except queue.Empty:
                pass
            yield items
