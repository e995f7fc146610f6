"""The routes for uncertain links and corrections."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import Field

from crosscam.client.base import LARGEST_PAGE
from crosscam.console.routes.common import LARGEST_NUMBER, Correcting, Number, Paging, Viewing
from crosscam.results import Corrected, Correction, Doubt, Page

router = APIRouter(tags=["Review"])

IdentityNumber = Annotated[int, Field(ge=1, le=LARGEST_NUMBER, strict=True)]


@dataclass(frozen=True)
class Doubts:
    items: list[Doubt]
    next: str | None
    total: int


@router.get("/doubts")
def doubts(store: Viewing, paging: Paging) -> Doubts:
    """Lists the uncertain links, newest first: those under 90% that nobody has reviewed."""
    page = store.doubts(**paging)
    return Doubts(page.items, page.next, store.count_doubts())


@router.get("/corrections")
def corrections(store: Viewing, paging: Paging) -> Page[Correction]:
    """Lists the corrections made so far, newest first."""
    return store.corrections(**paging)


@router.post("/corrections/confirm")
def confirm(store: Correcting, sighting: Annotated[str, Body(embed=True)]) -> Corrected:
    """Declares a sighting's link right."""
    return store.confirm(sighting)


@router.post("/corrections/merge")
def merge(
    store: Correcting,
    identities: Annotated[list[IdentityNumber], Body(embed=True, min_length=2, max_length=LARGEST_PAGE)],
) -> Corrected:
    """Declares identities to be one person. The oldest number stays."""
    return store.merge(*identities)


@router.post("/corrections/split")
def split(
    store: Correcting,
    identity: Annotated[IdentityNumber, Body()],
    sightings: Annotated[list[str], Body(min_length=1, max_length=LARGEST_PAGE)],
) -> Corrected:
    """Moves some of an identity's sightings to a new identity."""
    return store.split(identity, sightings)


@router.post("/corrections/{correction}/undo")
def undo(store: Correcting, correction: Number) -> Corrected:
    """Takes a correction back."""
    return store.undo(correction)
