"""Previews of live cameras for the console. They pass through a Redis channel for each camera, and are never stored.

Detect sends a camera's previews while somebody is subscribed, and the matcher sends the boxes that belong to each.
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
"""Number of a camera's previews that can wait for their boxes. It is enough for a matcher that is a minute behind."""
IDLE_SECONDS = 30.0
IDLE_CAMERAS = 32
"""A receiver drops a camera that nobody has asked for in IDLE_SECONDS, but always keeps this many recent ones."""

Box = tuple[str, int | None, tuple[float, float, float, float]]
"""Track, identity and corners."""


class Overlay(Struct, tag="overlay"):
    """The boxes to draw on a camera's preview of this time."""

    camera: str
    time: float
    boxes: list[Box]


class _PreviewMessage(Struct, tag="picture"):
    camera: str
    preview: Preview = msgspec.field(name="snapshot")


class AnnotatedPreview(NamedTuple):
    """A preview with the boxes of its own time."""

    preview: Preview
    boxes: list[Box]


_decoder = msgspec.msgpack.Decoder(Overlay | _PreviewMessage)


def _channel_prefix(history: History) -> str:
    return history.channel("view", "")


def publish(history: History, parts: Iterable[Overlay | _PreviewMessage]) -> None:
    """Publishes overlays and previews in at most one round trip."""
    prefix = _channel_prefix(history)
    with history.redis.pipeline(transaction=False) as pipeline:
        for part in parts:
            pipeline.publish(prefix + part.camera, msgspec.msgpack.encode(part))
        pipeline.execute()


class PreviewSender:
    """Publishes the previews of the cameras that somebody is watching.

    Only its own thread speaks to Redis, so that tracking never waits. Previews that Redis does not accept are dropped.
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
            self._latest = AnnotatedPreview(self._previews.popleft(), self._overlay.boxes)
            self._joined = time.monotonic()

    def fresh(self) -> AnnotatedPreview | None:
        return self._latest if time.monotonic() - self._joined < FRESH_SECONDS else None


class PreviewReceiver:
    """Subscribes to the cameras that it is asked for, and keeps the latest preview of each, with its boxes."""

    def __init__(self, history: History) -> None:
        self._prefix = _channel_prefix(history)
        self._joiners: dict[str, _Joiner] = {}
        """By camera, from the least to the most recently requested."""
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
        """Returns a camera's latest preview, or None if no fresh one arrives within `wait` seconds."""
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
        """Subscribes and unsubscribes. Only the listening thread calls it, as a subscription is not thread-safe."""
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
