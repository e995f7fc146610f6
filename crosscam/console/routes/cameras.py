"""The routes about cameras. A camera's name can hold a slash or be `..`, so it is never part of a path."""

from fastapi import APIRouter

from crosscam.console.routes.common import Frame, Slot, Viewing
from crosscam.results import CameraStatus

router = APIRouter(tags=["Cameras"])


@router.get("/cameras")
def cameras(store: Viewing) -> list[CameraStatus]:
    """Lists each camera's health, and a live camera's delay in seconds."""
    return store.camera_statuses()


@router.get("/cameras/picture")
def camera_picture(store: Viewing, camera: str, _: Slot) -> Frame | None:
    """Returns a recent picture with everyone's boxes, or null. Once asked, a live camera sends one every 2 s."""
    picture = store.camera_picture(camera)
    return Frame.of(picture) if picture else None
