"""The cameras. A name can hold a slash or be `..`, so it is never part of a path."""

from fastapi import APIRouter

from crosscam.console.routes.common import Frame, Turn, Viewing
from crosscam.results import CameraStatus

router = APIRouter(tags=["Cameras"])


@router.get("/cameras")
def cameras(store: Viewing) -> list[CameraStatus]:
    """Each camera's health, and a live one's delay in seconds."""
    return store.camera_statuses()


@router.get("/cameras/picture")
def camera_picture(store: Viewing, camera: str, _: Turn) -> Frame | None:
    """A recent picture with everyone's boxes, or null. A live camera sends one every two seconds once asked."""
    picture = store.camera_picture(camera)
    return Frame.of(picture) if picture else None
