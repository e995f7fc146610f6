"""What live cameras show now. It passes through Redis's channels, and so is never stored."""

import contextlib
import threading
import time

import msgspec
import redis
from msgspec import Struct

from crosscam.messages import Snapshot
from crosscam.store.history import History

FRESH_SECONDS = 10.0
LISTEN_SECONDS = 0.2


class View(Struct):
    camera: str
    snapshot: Snapshot
    boxes: list[tuple[str, int | None, tuple[float, float, float, float]]]
    """Track, identity and corners."""


def publish(history: History, view: View) -> None:
    history.redis.publish(history.channel("views"), msgspec.msgpack.encode(view))


class Viewer:
    """Listens from when it is made, and keeps each camera's latest view in memory."""

    def __init__(self, history: History) -> None:
        self._latest: dict[str, tuple[float, View]] = {}
        self._news, self._closed = threading.Condition(), threading.Event()
        self._subscription = history.redis.pubsub(ignore_subscribe_messages=True)
        self._subscription.subscribe(history.channel("views"))
        self._thread = threading.Thread(target=self._listen, name="views", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._subscription.close()

    def latest(self, camera: str, wait: float) -> View | None:
        def fresh() -> View | None:
            heard, view = self._latest.get(camera, (-FRESH_SECONDS, None))
            return view if time.monotonic() - heard < FRESH_SECONDS else None

        with self._news:
            return self._news.wait_for(fresh, wait)

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                message = self._subscription.get_message(timeout=LISTEN_SECONDS)
            except redis.RedisError:  # The next call connects and subscribes again.
                self._closed.wait(LISTEN_SECONDS)
                continue
            if message:
                with self._news, contextlib.suppress(msgspec.DecodeError):
                    view = msgspec.msgpack.decode(message["data"], type=View)
                    self._latest[view.camera] = time.monotonic(), view
                    self._news.notify_all()
