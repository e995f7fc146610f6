"""The supervisor, which runs a process's workers in threads, restarts them after an outage, and stops them."""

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
ABORT_SECONDS = 5.0


class AbortedError(BaseException):
    """Ends a worker at once, without a last commit, because the process is failing or was interrupted."""


class Worker:
    """One loop of a process, as its supervisor and the health checks see it."""

    def __init__(self, name: str, supervisor: "Supervisor") -> None:
        self.name, self.supervisor = name, supervisor
        self.stop = threading.Event()
        self.state, self.last_heartbeat, self.restarts = "starting", time.monotonic(), 0

    def heartbeat(self, state: str = "running") -> bool:
        """Gives a sign of life, which the loop must do on every round. Returns False when it is time to finish."""
        if self.supervisor.aborted:
            raise AbortedError
        if state != self.state:
            self.supervisor.report(logging.INFO, "%s is %s", self.name, state)
        self.state, self.last_heartbeat = state, time.monotonic()
        return not self.stop.is_set()

    @property
    def alive(self) -> bool:
        # Taking over may mean embedding every stored track again.
        return self.state == "taking over" or time.monotonic() - self.last_heartbeat < STUCK_SECONDS

    @property
    def ready(self) -> bool:
        return self.state in ("running", "standing by") and time.monotonic() - self.last_heartbeat < UNREADY_SECONDS


class Supervisor:
    """Keeps workers running for the length of a `with` block, and then stops them, the last one started first.

    When a store or the bus fails, the worker is restarted, and carries on from its last commit. Any other failure
    aborts all workers, and is raised at the end of the block. So is a worker's failure after `most_restarts`, which
    is for commands that someone is waiting for. Those report that one failure, and log no restarts.
    """

    def __init__(self, stop: threading.Event | None = None, *, most_restarts: int | None = None) -> None:
        self.stop, self.aborted = stop or threading.Event(), False
        self.workers: list[Worker] = []
        self._most_restarts = most_restarts
        self._threads: dict[Worker, threading.Thread] = {}
        self._failure: BaseException | None = None

    def report(self, level: int, *message: object) -> None:
        log.log(level if self._most_restarts is None else logging.DEBUG, *message)

    def start(self, name: str, work: Callable[[Worker], None]) -> None:
        """Runs a worker in a thread of its own. When it returns, the process's work is over."""
        self.workers.append(worker := Worker(name, self))
        self._threads[worker] = threading.Thread(target=self._supervise, args=(worker, work), name=name, daemon=True)
        self._threads[worker].start()

    def run(self, name: str, work: Callable[[Worker], None]) -> None:
        """Runs a worker in the calling thread, until it returns or anything fails."""
        self.workers.append(worker := Worker(name, self))
        self._supervise(worker, work)

    def wait(self) -> None:
        """Returns when it is time to stop, which Ctrl-C and SIGTERM also mean."""
        try:
            while not self.stop.wait(0.2):  # A signal that lands on another thread would not end a plain wait.
                pass
        except KeyboardInterrupt:
            log.info("Stopping")

    def _supervise(self, worker: Worker, work: Callable[[Worker], None]) -> None:
        try:
            self._keep_trying(worker, work)
        except AbortedError:
            pass
        except BaseException as error:
            self._failure = self._failure or error
            self._abort()
        self.stop.set()

    def _keep_trying(self, worker: Worker, work: Callable[[Worker], None]) -> None:
        pause, reported = FIRST_RETRY_SECONDS, ""
        while True:
            try:
                with store_errors():
                    return work(worker)
            except (StoreError, BusError) as error:
                if worker.restarts == self._most_restarts:
                    raise
                if worker.state == "running" and self._most_restarts is None:
                    pause, reported = FIRST_RETRY_SECONDS, ""
                if str(error) != reported:
                    self.report(logging.WARNING, "%s: %s; trying again", worker.name, reported := str(error))
            metrics.RESTARTS.labels(worker.name).inc()
            worker.state, worker.last_heartbeat, worker.restarts = "recovering", time.monotonic(), worker.restarts + 1
            if worker.stop.wait(pause):
                return None
            pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def _abort(self) -> None:
        self.aborted = True
        for worker in self.workers:
            worker.stop.set()

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop.set()
        if kind:
            self._abort()
        deadline = time.monotonic() + (ABORT_SECONDS if self.aborted else STOP_SECONDS)
        for worker, thread in reversed(self._threads.items()):
            worker.stop.set()
            thread.join(max(0.5, deadline - time.monotonic()))
            if thread.is_alive():
                self.report(
                    logging.WARNING, "%s did not stop in time; it will carry on from its last commit", worker.name
                )
        self._abort()
        if self._failure and kind is None:
            raise self._failure
