"""The route that a page calls first, to learn who is signed in."""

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
    """Returns the credential's name and role, the site's time zone, and the size limit of a search's picture."""
    return Session(request.state.credential.name, request.state.credential.role, str(store.zone), UPLOAD_BYTES)
