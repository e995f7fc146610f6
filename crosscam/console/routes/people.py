"""People, their sightings, and the pictures of those."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from crosscam.console.routes.common import Filters, Frame, Moment, Number, Paging, Turn, Viewing, in_base64, sends
from crosscam.results import Identity, Page, Sighting
from crosscam.store.records import Hold

router = APIRouter(tags=["People"])


@dataclass(frozen=True)
class Person(Identity):
    holds: list[Hold]


@router.get("/identities")
def identities(store: Viewing, filters: Filters, paging: Paging) -> Page[Identity]:
    """People, by their latest sighting that passes the filters, newest first."""
    return store.people(**filters, **paging)


@router.get("/identities/{identity}")
def person(store: Viewing, identity: Number) -> Person:
    """One person. Here and elsewhere, a number that was merged gives its successor."""
    found = store.person(identity)
    return Person(**vars(found), holds=store.holds(found.identity).get(found.identity, []))


@router.get("/identities/{identity}/sightings")
def journey(store: Viewing, identity: Number, paging: Paging, since: Moment = None) -> Page[Sighting]:
    """Their sightings in order, each with its link's probability and reasons. Logged."""
    return store.journey(identity, since=since, **paging)


@router.get("/sightings/{id}")
def sighting(store: Viewing, id: str) -> Sighting:
    """One sighting, such as an event's `track`."""
    return store.sighting(id)


@router.get("/sightings/{id}/thumbnail", **sends("image/jpeg"))
def thumbnail(store: Viewing, id: str) -> Response:
    """Its best crop."""
    return Response(store.thumbnail(id), media_type="image/jpeg")


@router.get("/sightings/{id}/crops")
def crops(store: Viewing, id: str) -> list[str]:
    """All its crops, as JPEG files in base64. Logged."""
    return list(map(in_base64, store.crops(id)))


@router.get("/sightings/{id}/frame")
def frame(store: Viewing, id: str, _: Turn, at: Moment = None) -> Frame | None:
    """A frame of its recording with its box, or null where no recording is at hand. Logged."""
    return Frame.of(store.frame(id, at)) if store.has_footage(id) else None


@router.get("/sightings/{id}/clip", **sends("video/mp4"))
def clip(store: Viewing, id: str, _: Turn, since: Moment = None) -> Response:
    """Four seconds of its recording, masked, with its box drawn on. Logged."""
    return Response(store.clip(id, since), media_type="video/mp4")
