"""Search by a picture. It is the request's whole body: a form's file would pass through the disk."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query, Request

from crosscam.console.routes.common import Filters, Limit, Turn, Viewing
from crosscam.errors import InputError
from crosscam.media.pictures import decode_picture
from crosscam.results import Candidate, Rectangle

router = APIRouter(tags=["Search"])

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
TAKES_A_PICTURE = {"requestBody": {"required": True, "description": "A picture file.", "content": _FILE}}


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("send the picture as the whole body and not in a form, as `curl --data-binary @FILE` does")
    return await request.body()


def _pixels(upload: Annotated[bytes, Depends(_upload)], _: Turn) -> np.ndarray:
    return decode_picture(upload, "the upload")


Pixels = Annotated[np.ndarray, Depends(_pixels)]


@dataclass(frozen=True)
class PeopleInPicture:
    width: int
    height: int
    boxes: list[Rectangle]


@router.post("/search/people", openapi_extra=TAKES_A_PICTURE)
def people_in_picture(store: Viewing, pixels: Pixels) -> PeopleInPicture:
    """The people to choose from, largest first, as x, y, width and height. A crop is its own box."""
    return PeopleInPicture(pixels.shape[1], pixels.shape[0], store.people_in(pixels))


@router.post("/search", openapi_extra=TAKES_A_PICTURE)
def search(
    store: Viewing,
    pixels: Pixels,
    filters: Filters,
    box: Annotated[str | None, Query(pattern=r"^(-?[0-9]{1,6},){2}[0-9]{1,6},[0-9]{1,6}$")] = None,
    limit: Limit = 10,
) -> list[Candidate]:
    """Who looks like the largest person in the picture, or like what is in `box`: x,y,width,height. Logged."""
    if box is None:
        return store.search(pixels, limit=limit, **filters)
    x, y, width, height = map(int, box.split(","))
    return store.search(pixels, limit=limit, person=(x, y, width, height), **filters)
