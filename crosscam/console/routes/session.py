"""What a page needs to know first."""

from dataclasses import dataclass

from fastapi import APIRouter, Request

from crosscam.console.guard import UPLOAD_BYTES
from crosscam.console.routes.common import Viewing
from crosscam.store.credentials import Role

router = APIRouter(tags=["Session"])


@dataclass(frozen=True)
class Session:
    name: str
    role: Role
    timezone: str
    upload_bytes: int


@router.get("/session")
async def session(store: Viewing, request: Request) -> Session:
    """The credential's name and role, the site's time zone, and the largest picture to search with."""
    return Session(request.state.credential.name, request.state.credential.role, str(store.zone), UPLOAD_BYTES)
