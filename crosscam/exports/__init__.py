"""A store's results as files for other programs and for watching."""

from pathlib import Path

from crosscam.errors import InputError
from crosscam.exports import tables
from crosscam.store.site_store import SiteStore


def export(store: SiteStore, format: str, output: Path) -> list[Path]:
    if format == "video":
        from crosscam.exports.annotated import write_videos

        return write_videos(store, output)
    writers = {"boxes": tables.write_boxes, "tracks": tables.write_tracks, "mot": tables.write_mot}
    if format not in writers:
        raise InputError(f"{format} is not a format; choose boxes, tracks, mot or video")
    return writers[format](store, output)
