"""Keeps the delay of live cameras bounded when they outrun the machine."""

import logging
import time
from collections.abc import Callable

from crosscam import metrics

log = logging.getLogger(__name__)

ADJUST_SECONDS = 0.5
LATE_SECONDS = 0.5
PROMPT_SECONDS = 0.25
CATCHING_UP = 1.2
"""While this many seconds of video are processed each second, a backlog comes from a past outage, not overload."""
THINNER, DENSER = 0.8, 1.1
THINNEST = 0.1
MOST_DELAY_SECONDS = 45.0
"""This is longer than a restart of detect takes, so that a restart loses no video."""
REJOIN_SECONDS = 2.0
NOTICE_SECONDS = 60.0


class Throttle:
    """Lowers all cameras' detection rate under overload. A camera that still falls far behind skips to the present."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._share = 1.0
        self._since, self._noticed = clock(), -NOTICE_SECONDS
        self._delays: list[float] = []
        self._done = 0.0
        self._skipping: set[str] = set()

    def admits(self, camera: str, delay: float) -> bool:
        """Whether to process a camera's chunk that is `delay` seconds late."""
        metrics.observe_delay("detect", camera, delay)
        if delay > MOST_DELAY_SECONDS and camera not in self._skipping:
            log.warning("%s: %.0f s behind, so it skips to the present", camera, delay, extra={"camera": camera})
            self._skipping.add(camera)
        elif delay < REJOIN_SECONDS:
            self._skipping.discard(camera)
        return camera not in self._skipping

    def share(self, delay: float, seconds: float) -> float:
        """Notes a chunk's delay and its `seconds` of video per camera. Returns the share of the usual rate to use."""
        self._delays.append(delay)
        self._done += seconds
        now = self._clock()
        if now - self._since >= ADJUST_SECONDS:
            mean_delay = sum(self._delays) / len(self._delays)
            if mean_delay > LATE_SECONDS and self._done < CATCHING_UP * (now - self._since):
                self._share = max(THINNEST, self._share * THINNER)
            elif mean_delay < PROMPT_SECONDS:
                self._share = min(1.0, self._share * DENSER)
            self._since, self._delays, self._done = now, [], 0.0
            metrics.SAMPLING.set(self._share)
            if self._share < THINNER**2 and now - self._noticed >= NOTICE_SECONDS:
                self._noticed = now
                log.warning("Overloaded: live cameras get %.0f%% of the usual detection rate", 100 * self._share)
        return self._share
