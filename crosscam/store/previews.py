"""What live cameras show now. It passes through a Redis channel for each camera, and so is never stored.

Detect sends a camera's previews while somebody listens, and the matcher sends the boxes that belong to each of them.
"""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import redis
from msgspec import Struct

from crosscam.messages import Preview
from crosscam.store.history import History

FRESH_SECONDS = 10.0
LISTEN_SECONDS = 0.2
ASK_SECONDS = 0.5
"""How often detect asks Redis which cameras are watched."""
MOST_UNJOINED = 30
"""Number of a camera's previews that wait for their boxes, which is enough for a matcher that is a minute behind."""
IDLE_SECONDS = 30.0
IDLE_CAMERAS = 32
"""A viewer drops a camera that it was not asked about for IDLE_SECONDS, unless it is one of the latest so many."""

Box = tuple[str, int | None, tuple[float, float, float, float]]
"""Track, identity and corners."""


class Overlay(Struct, tag="overlay"):
    """The boxes of a camera's preview of this time."""

    camera: str
    time: float
    boxes: list[Box]


class _PreviewMessage(Struct, tag="picture"):
    camera: str
    preview: Preview = msgspec.field(name="snapshot")


class AnnotatedPreview(NamedTuple):
    snapshot: Preview
    boxes: list[Box]


_decoder = msgspec.msgpack.Decoder(Overlay | _PreviewMessage)


def _channel_prefix(history: History) -> str:
    return history.channel("view", "")


def publish(history: History, parts: Iterable[Overlay | _PreviewMessage]) -> None:
    """Sends all of them in one round trip, or in none if there are none."""
    prefix = _channel_prefix(history)
    with history.redis.pipeline(transaction=False) as pipeline:
        for part in parts:
            pipeline.publish(prefix + part.camera, msgspec.msgpack.encode(part))
        pipeline.execute()


class PictureSender:
    """Knows which cameras are watched, and publishes their previews.

    Only its own thread speaks to Redis, so that tracking never waits for it. What Redis does not take is dropped.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._watched: frozenset[str] = frozenset()
        self._unsent: dict[str, Preview] = {}
        self._changed, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="preview sender", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._changed.set()
        self._thread.join(ASK_SECONDS)  # A Redis that hangs must not keep the process from stopping.

    def watches(self, camera: str) -> bool:
        return camera in self._watched

    def show(self, camera: str, preview: Preview) -> None:
        self._unsent[camera] = preview
        self._changed.set()

    def _run(self) -> None:
        prefix, asked = _channel_prefix(self._history), -ASK_SECONDS
        while not self._closed.is_set():
            previews = [_PreviewMessage(*self._unsent.popitem()) for _ in range(len(self._unsent))]
            try:
                publish(self._history, previews)
                if time.monotonic() - asked >= ASK_SECONDS:
                    asked, channels = time.monotonic(), self._history.redis.pubsub_channels(prefix + "*")
                    self._watched = frozenset(each.decode(errors="replace").removeprefix(prefix) for each in channels)
            except redis.RedisError:
                self._watched = frozenset()
            self._changed.wait(ASK_SECONDS)
            self._changed.clear()


class _Joiner:
    """Joins one camera's previews with their boxes, whichever arrives first."""

    def __init__(self) -> None:
        self.asked = time.monotonic()
        self._previews: deque[Preview] = deque(maxlen=MOST_UNJOINED)
        self._overlay: Overlay | None = None
        self._latest: AnnotatedPreview | None = None
        self._joined = 0.0

    def add(self, part: Overlay | _PreviewMessage) -> None:
        if isinstance(part, Overlay):
            self._overlay = part
        else:
            self._previews.append(part.preview)
        times = [preview.time for preview in self._previews]
        if self._overlay and self._overlay.time in times:
            for _ in range(times.index(self._overlay.time)):
                self._previews.popleft()
            self._latest, self._joined = (
                AnnotatedPreview(self._previews.popleft(), self._overlay.boxes),
                time.monotonic(),
            )

    def fresh(self) -> AnnotatedPreview | None:
        return self._latest if time.monotonic() - self._joined < FRESH_SECONDS else None


class PreviewReceiver:
    """Listens to the cameras that it is asked about, and keeps the latest view of each in memory."""

    def __init__(self, history: History) -> None:
        self._prefix = _channel_prefix(history)
        self._joiners: dict[str, _Joiner] = {}
        """In the order in which they were last asked about."""
        self._subscribed: set[str] = set()
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._subscription = history.redis.pubsub(ignore_subscribe_messages=True)
        self._thread = threading.Thread(target=self._listen, name="preview receiver", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._subscription.close()

    def latest(self, camera: str, wait: float) -> AnnotatedPreview | None:
        with self._changed:
            joiner = self._joiners.pop(camera, None) or _Joiner()
            self._joiners[camera], joiner.asked = joiner, time.monotonic() + wait
            return self._changed.wait_for(joiner.fresh, wait)

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                self._update_subscription()
                message = self._subscription.get_message(timeout=LISTEN_SECONDS)
            except redis.RedisError:  # The next call connects and subscribes again.
                self._closed.wait(LISTEN_SECONDS)
                continue
            if message:
                with self._changed, contextlib.suppress(msgspec.DecodeError):
                    part = _decoder.decode(message["data"])
                    if joiner := self._joiners.get(part.camera):
                        joiner.add(part)
                        self._changed.notify_all()

    def _update_subscription(self) -> None:
        """Runs in the listening thread, because a subscription cannot be shared between threads."""
        with self._changed:
            cutoff = time.monotonic() - IDLE_SECONDS
            for camera in list(self._joiners)[:-IDLE_CAMERAS]:
                if self._joiners[camera].asked < cutoff:
                    del self._joiners[camera]
            wanted = set(self._joiners)
        if added := wanted - self._subscribed:
            self._subscription.subscribe(*(self._prefix + camera for camera in added))
            self._subscribed |= added
        if dropped := self._subscribed - wanted:
            self._subscription.unsubscribe(*(self._prefix + camera for camera in dropped))
            self._subscribed -= dropped
