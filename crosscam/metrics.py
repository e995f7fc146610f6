"""The numbers that the stages keep about themselves. Plain dictionaries, so that counting imports nothing."""

import threading
from typing import Literal

ALL: list["Metric"] = []

_lock = threading.Lock()


class Metric:
    def __init__(self, kind: Literal["counter", "gauge"], name: str, description: str, *labels: str) -> None:
        self.kind, self.name, self.description, self.labels = kind, f"crosscam_{name}", description, labels
        self._values: dict[tuple[str, ...], float] = {}
        ALL.append(self)

    def add(self, amount: float, *labels: str) -> None:
        with _lock:
            self._values[labels] = self._values.get(labels, 0) + amount

    def set(self, value: float, *labels: str) -> None:
        with _lock:
            self._values[labels] = value

    def remove(self, *labels: str) -> None:
        """For what has moved to another process, whose last value would otherwise stand for ever."""
        with _lock:
            self._values.pop(labels, None)

    def values(self) -> dict[tuple[str, ...], float]:
        with _lock:
            return dict(self._values)


CAMERA_UP = Metric("gauge", "camera_up", "Whether video is arriving.", "camera")
RECONNECTIONS = Metric("counter", "reconnections", "Connections to a camera that failed or ended.", "camera")
CLOCK_JUMPS = Metric("counter", "clock_jumps", "Times that a camera's timestamps jumped.", "camera")
DELAY = Metric("gauge", "delay_seconds", "From the camera to this stage.", "camera", "stage")
FRAMES = Metric("counter", "frames", "Frames decoded.", "camera")
FRAMES_SKIPPED = Metric("counter", "frames_skipped", "Live frames passed over to keep up.", "camera", "reason")
CROPS_SKIPPED = Metric("counter", "crops_skipped", "Live crops left unembedded to keep up.")
SAMPLING = Metric("gauge", "sampling_ratio", "The share of the usual looks that live cameras get.")
QUEUE_DEPTH = Metric("gauge", "queue_depth", "Messages that wait for this process.", "topic")
DEAD_LETTERS = Metric("counter", "dead_letters", "Messages set aside as unusable.", "topic")
RESTARTS = Metric("counter", "restarts", "Times that a stage went back to its last commit after a failure.", "stage")
MATCHER_ACTIVE = Metric("gauge", "matcher_active", "1 for the matcher that writes, 0 for one that stands by.")
IDENTITIES = Metric("gauge", "identities", "Identities in the history.")
EXPIRED = Metric("counter", "expired_tracks", "Tracks erased by retention.")
