"""Collects the results of the checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from crosscam.errors import CrosscamError
from crosscam.store.site_store import store_errors


@dataclass(frozen=True)
class Finding:
    subject: str
    state: Literal["ok", "note", "failed"]
    """A note is advice, and does not prevent a run."""
    detail: str
    mend: str | None = None


@dataclass(frozen=True)
class Check:
    subject: str
    findings: list[Finding]

    def ok(self, detail: str) -> None:
        self.findings.append(Finding(self.subject, "ok", detail))

    def note(self, detail: str, mend: str) -> None:
        self.findings.append(Finding(self.subject, "note", detail, mend))

    def failed(self, detail: str, mend: str) -> None:
        self.findings.append(Finding(self.subject, "failed", detail, mend))


class Findings(list[Finding]):
    @contextmanager
    def about(self, subject: str, mend: str) -> Iterator[Check]:
        """Runs one check. An error in the block ends only that check, as a failure with the advice `mend`."""
        check = Check(subject, self)
        try:
            with store_errors():
                yield check
        except CrosscamError as error:
            check.failed(str(error), mend)

    @property
    def failures(self) -> int:
        return sum(each.state == "failed" for each in self)
