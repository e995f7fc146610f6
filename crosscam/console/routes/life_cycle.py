"""Export, holds, erasure and the audit log."""

import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Body, Depends, Response
from fastapi.responses import StreamingResponse

from crosscam.console.routes.common import Managing, Number, Paging, Turn, sends
from crosscam.results import Forgotten, Page
from crosscam.store.audit import AuditEntry
from crosscam.store.records import Hold

router = APIRouter(tags=["Life cycle"])

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Held:
    identity: int
    holds: list[Hold]


async def _scratch_file() -> AsyncIterator[BinaryIO]:
    """It has no name, and lasts until the reply has been sent."""
    with tempfile.TemporaryFile() as file:
        yield file


@router.post("/identities/{identity}/export", **sends("application/zip"))
def export(store: Managing, identity: Number, file: Annotated[BinaryIO, Depends(_scratch_file)], _: Turn) -> Response:
    """Their sightings as JSON, and as video in which everything outside their box is blurred. Logged."""
    store.export_person(identity, file)
    file.seek(0)
    headers = {"Content-Disposition": f'attachment; filename="person-{identity}.zip"'}
    return StreamingResponse(iter(lambda: file.read(CHUNK_BYTES), b""), 200, headers, "application/zip")


@router.post("/identities/{identity}/hold")
def hold(store: Managing, identity: Number, reason: Annotated[str, Body(embed=True)]) -> Held:
    """Exempts them from retention and erasure."""
    identity = store.hold(identity, reason)
    return Held(identity, store.holds(identity).get(identity, []))


@router.post("/identities/{identity}/release")
def release(store: Managing, identity: Number, reason: Annotated[str, Body(embed=True)] = "") -> Held:
    """Lifts their holds. What is past its retention is then erased."""
    return Held(store.release(identity, reason), [])


@router.delete("/identities/{identity}")
def forget(store: Managing, identity: Number) -> Forgotten:
    """Erases them, and all merged into them, for good, and says what remains elsewhere."""
    return store.forget(identity)


@router.get("/holds")
def holds(store: Managing) -> list[Held]:
    """Everyone who is held."""
    return [Held(*each) for each in store.holds().items()]


@router.get("/audit")
def audit(store: Managing, paging: Paging) -> Page[AuditEntry]:
    """Who searched, viewed, exported, corrected, held and erased what, newest first."""
    return store.audit(**paging)
