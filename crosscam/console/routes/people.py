"""The routes for people, their sightings, and the sightings' pictures."""

from dataclasses import dataclass

from fastapi import APIRouter, Response

from crosscam.console.routes.common import Filters, Frame, Moment, Number, Paging, Slot, Viewing, in_base64, sends
from crosscam.results import Identity, Page, Sighting
from crosscam.store.records import Hold

router = APIRouter(tags=["People"])


@dataclass(frozen=True)
class Person(Identity):
    holds: list[Hold]
    etag: str


@router.get("/identities")
def identities(store: Viewing, filters: Filters, paging: Paging) -> Page[Identity]:
    """Lists people, newest first by their latest sighting that passes the filters."""
    return store.people(**filters, **paging)


@router.get("/identities/{identity}")
def person(store: Viewing, identity: Number) -> Person:
    """Returns one person. Here and elsewhere, a number that was merged into another stands for that other."""
    etag, found = store.etag(identity), store.person(identity)
    return Person(**vars(found), holds=store.holds(found.identity).get(found.identity, []), etag=etag)


@router.get("/identities/{identity}/sightings")
def journey(store: Viewing, identity: Number, paging: Paging, since: Moment = None) -> Page[Sighting]:
    """Lists a person's sightings in order, each with its link's probability and reasons. Audited."""
    return store.journey(identity, since=since, **paging)


@router.get("/sightings/{id}")
def sighting(store: Viewing, id: str) -> Sighting:
    """Returns one sighting by its id, such as an event's `track`."""
    return store.sighting(id)


@router.get("/sightings/{id}/thumbnail", **sends("image/jpeg"))
def thumbnail(store: Viewing, id: str) -> Response:
    """Returns a sighting's best crop."""
    return Response(store.thumbnail(id), media_type="image/jpeg")


@router.get("/sightings/{id}/crops")
def crops(store: Viewing, id: str) -> list[str]:
    """Returns all of a sighting's crops, as JPEG files in base64. Audited."""
    return list(map(in_base64, store.crops(id)))


@router.get("/sightings/{id}/frame")
def frame(store: Viewing, id: str, _: Slot, at: Moment = None) -> Frame | None:
    """Returns a frame of a sighting with its box, or null if its recording is not available. Audited."""
    return Frame.of(store.frame(id, at)) if store.has_footage(id) else None


@router.get("/sightings/{id}/clip", **sends("video/mp4"))
def clip(store: Viewing, id: str, _: Slot, since: Moment = None) -> Response:
    """Returns four seconds of a sighting's recording, masked, with its box drawn on. Audited."""
    return Response(store.clip(id, since), media_type="video/mp4")
