"""Makes replays yield to live cameras."""

import time

from crosscam.pipeline.supervisor import Worker

LATE_SECONDS = 0.2
CALM_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 5.0
"""A replay still trickles on, or its consumer would be dropped from the group."""


class Priority:
    """Shared by the workers of a process's two lanes, so that the replays' one waits while live video is late."""

    def __init__(self) -> None:
        self._pressed_until = 0.0

    def note_live(self, since: float) -> None:
        """Notes that a live message has waited since this time."""
        if time.time() - since > LATE_SECONDS:
            self._pressed_until = time.monotonic() + CALM_SECONDS

    def give_way(self, worker: Worker) -> None:
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while time.monotonic() < min(deadline, self._pressed_until) and worker.heartbeat():
            time.sleep(0.05)
