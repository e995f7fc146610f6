"""The threads of one long-running process: restarting them, stopping them, and telling how they are."""

import logging
import threading
import time
from collections.abc import Callable

from crosscam import metrics
from crosscam.errors import BusError, StoreError
from crosscam.store.site_store import store_errors

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.5, 5.0
STUCK_SECONDS = 600.0
UNREADY_SECONDS = 30.0
STOP_SECONDS = 25.0


class Duty:
    """One loop's view of the process."""

    def __init__(self, name: str, stop: threading.Event) -> None:
        self.name, self.stop = name, stop
        self.state, self._lasting = "starting", False
        self.seen = time.monotonic()

    def goes_on(self, state: str = "running") -> bool:
        """Called on every round, as a sign of life. False when it is time to stop."""
        if state != self.state and self._lasting:
            log.info("%s is %s", self.name, state)
        self.state, self.seen = state, time.monotonic()
        return not self.stop.is_set()

    @property
    def alive(self) -> bool:
        # Taking over may mean embedding every stored track again.
        return self.state == "taking over" or time.monotonic() - self.seen < STUCK_SECONDS

    @property
    def ready(self) -> bool:
        return self.state in ("running", "standing by") and time.monotonic() - self.seen < UNREADY_SECONDS

    def keep_trying(self, work: Callable[["Duty"], None]) -> None:
        """Starts the work afresh whenever a store or the broker fails, until it returns or the process stops."""
        pause, told, self._lasting = FIRST_RETRY_SECONDS, "", True
        while True:
            try:
                with store_errors():
                    return work(self)
            except (StoreError, BusError) as error:
                if self.state == "running":
                    pause, told = FIRST_RETRY_SECONDS, ""
                if str(error) != told:
                    log.warning("%s: %s; trying again", self.name, told := str(error))
            metrics.RESTARTS.labels(self.name).inc()
            self.state, self.seen = "recovering", time.monotonic()
            if self.stop.wait(pause):
                return None
            pause = min(2 * pause, LONGEST_RETRY_SECONDS)


class Crew:
    """A failure in one thread stops them all, and is raised when the block ends."""

    def __init__(self, stop: threading.Event | None = None) -> None:
        self.stop = stop or threading.Event()
        self.duties: list[Duty] = []
        self._threads: list[threading.Thread] = []
        self._failure: BaseException | None = None

    def duty(self, name: str) -> Duty:
        self.duties.append(Duty(name, self.stop))
        return self.duties[-1]

    def start(self, name: str, work: Callable[[Duty], None], *, retry: bool = True) -> None:
        duty = self.duty(name)

        def guarded() -> None:
            try:
                duty.keep_trying(work) if retry else work(duty)
            except BaseException as error:
                self._failure = self._failure or error
            self.stop.set()

        self._threads.append(threading.Thread(target=guarded, name=name, daemon=True))
        self._threads[-1].start()

    def wait(self) -> None:
        """Until something stops it. Ctrl-C and SIGTERM are ways to, not errors."""
        try:
            while not self.stop.wait(0.2):  # A signal that lands on another thread would not end a plain wait.
                pass
        except KeyboardInterrupt:
            log.info("Stopping")

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive():
                log.warning("%s did not stop in time; it will carry on from its last commit", thread.name)
        if self._failure and kind is None:
            raise self._failure
