"""When a site's trainer last adapted, and how often it has been asked to since."""

import time

from crosscam.store.history import History


class TrainerSchedule:
    def __init__(self, history: History) -> None:
        self._redis = history.redis
        self._requests, self._ended = history.key("trainer", "requests"), history.key("trainer", "ended")

    def request(self) -> None:
        self._redis.incr(self._requests)

    def requests(self) -> int:
        return int(self._redis.get(self._requests) or 0)

    def idle_seconds(self) -> float:
        """The time since the last adaptation ended, or else since this was first asked."""
        self._redis.set(self._ended, time.time(), nx=True)
        return time.time() - float(self._redis.get(self._ended))

    def note_end(self, requests: int) -> None:
        """Records an adaptation that answers so many requests. Any that came meanwhile still stand."""
        self._redis.pipeline().set(self._ended, time.time()).decrby(self._requests, requests).execute()
