"""A store's results as files for other programs and for watching."""

import functools
from collections.abc import Callable
from pathlib import Path

from crosscam.errors import InputError
from crosscam.store.site_store import SiteStore


def writer_for(format: str, identity: int | None) -> Callable[[SiteStore, Path], list[Path]]:
    """Each imports only what it needs."""
    if format == "video":
        from crosscam.client.exports import annotated, person

        return functools.partial(person.write_person, identity=identity) if identity else annotated.write_videos
    from crosscam.client.exports import tables

    writers = {"boxes": tables.write_boxes, "tracks": tables.write_tracks, "mot": tables.write_mot}
    if format not in writers:
        raise InputError(f"{format} is not a format; choose boxes, tracks, mot or video")
    return writers[format]
