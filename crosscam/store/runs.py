"""Which runs of recordings are still being sent. The stages drop the messages of any other run."""

import time

from crosscam.errors import CrosscamError, InputError
from crosscam.store import leases
from crosscam.store.history import History

RECHECK_SECONDS = 2.0
FAILURE_SECONDS = 600


def lease_name(run: str) -> str:
    """The name of the lease that a run's sender holds."""
    return f"run:{run}"


class ActiveRuns:
    """Tells whether a run's sender still holds its lease, from a cache that is at most RECHECK_SECONDS old."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._known: dict[str, bool] = {}
        self._checked = time.monotonic()

    def __contains__(self, run: str) -> bool:
        if time.monotonic() - self._checked > RECHECK_SECONDS:
            self._known, self._checked = {}, time.monotonic()
        if run not in self._known:
            self._known[run] = leases.holder(self._history, lease_name(run)) is not None
            if not self._known[run]:
                self.end(run)  # A sender that was only cut off for a moment must learn that messages were dropped.
        return self._known[run]

    def end(self, run: str, failure: CrosscamError | None = None) -> None:
        """Breaks the run's lease. Its sender raises `failure`, or without one sends the rest again as a new run."""
        if failure:
            report = f"{failure.exit_code} {failure}".encode(errors="replace")
            self._history.redis.set(self._history.key(lease_name(run), "failure"), report, ex=FAILURE_SECONDS)
        self._known[run] = False
        leases.revoke(self._history, lease_name(run))

    def failure(self, run: str) -> CrosscamError | None:
        """The failure with which a stage ended the run, if one did."""
        report = self._history.redis.get(self._history.key(lease_name(run), "failure")) or b""
        code, _, message = report.decode().partition(" ")
        return (InputError if code == str(InputError.exit_code) else CrosscamError)(message) if report else None
