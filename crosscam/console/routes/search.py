"""The routes for search by picture. The picture is the whole body, because a form's file would be written to disk."""

from dataclasses import dataclass
from typing import Annotated, cast

import numpy as np
from fastapi import APIRouter, Depends, Query, Request

from crosscam.console.routes.common import Filters, Limit, Slot, Viewing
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


def _pixels(upload: Annotated[bytes, Depends(_upload)], _: Slot) -> np.ndarray:
    return decode_picture(upload, "the upload")


UploadedPicture = Annotated[np.ndarray, Depends(_pixels)]


@dataclass(frozen=True)
class PeopleInPicture:
    width: int
    height: int
    boxes: list[Rectangle]


@router.post("/search/people", openapi_extra=TAKES_A_PICTURE)
def people_in_picture(store: Viewing, pixels: UploadedPicture) -> PeopleInPicture:
    """Finds the people in a picture, largest first, as x, y, width and height. A crop is one box."""
    return PeopleInPicture(pixels.shape[1], pixels.shape[0], store.people_in(pixels))


@router.post("/search", openapi_extra=TAKES_A_PICTURE)
def search(
    store: Viewing,
    pixels: UploadedPicture,
    filters: Filters,
    box: Annotated[str | None, Query(pattern=r"^(-?[0-9]{1,6},){2}[0-9]{1,6},[0-9]{1,6}$")] = None,
    limit: Limit = 10,
) -> list[Candidate]:
    """Ranks who looks like the largest person in the picture, or the one in `box` (x,y,width,height). Audited."""
    person = cast(Rectangle, tuple(map(int, box.split(",")))) if box else 1
    return store.search(pixels, limit=limit, person=person, **filters)
